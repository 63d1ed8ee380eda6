import itertools
import warnings

import pytest
import torch

from benchmarks.planted_faults import VIEW, add, define, example, fake_add
from benchmarks.planted_faults import library as planted
from fauxtensor import audit

library = torch.library.Library("contracts", "FRAGMENT")
numbers = itertools.count()
# PyTorch cannot functionalize a custom operator whose result is declared to be an alias.
NO_COMPILE = ("compile", "error")


def found(op, args=None, **options):
    report = audit(op, args or example(), **options)
    for finding in report.findings:
        raises_by_itself = finding.check in {"compile", "backward"}
        with pytest.raises(RuntimeError if raises_by_itself else AssertionError):
            exec(finding.python_reproducer, {})
    return {(finding.check, finding.field) for finding in report.findings}


def both(kernel, *schema):
    return define(kernel, kernel, *schema)


def test_schema_aliasing():
    assert found(both(lambda x, y: x[...])) == {("schema", "aliasing")}
    assert found(both(lambda x, y: x.clone(), VIEW)) == {("schema", "aliasing"), NO_COMPILE}
    assert found(both(lambda x, y: y[...], VIEW)) == {("schema", "aliasing")}
    pair = "(Tensor x, Tensor y) -> (Tensor, Tensor)"
    assert found(both(lambda x, y: (z := x.clone(), z[...]), pair)) == {("schema", "aliasing")}
    assert found(both(lambda x, y: (x.clone(), x.clone()), pair)) == set()


def test_a_mutation_that_the_examples_values_hide():
    op = define(lambda x, y: add(x.abs_(), y), fake_add)
    assert ("schema", "mutation") in found(op)


def test_a_declared_mutation_that_never_happens_is_a_note():
    report = audit(both(lambda x, y: None, "(Tensor(a!) x, Tensor y) -> ()"), example())
    assert report.ok
    assert "writes to x" in str(report.notes)


@pytest.mark.parametrize(
    ("tags", "expected"), [((), {("tags", "inplace_view")}), ((torch.Tag.inplace_view,), set())]
)
def test_the_tag_inplace_view(tags, expected):
    name = f"op{next(numbers)}"
    library.define(f"{name}(Tensor(a!) x) -> Tensor(a!)", tags=tags)
    library.impl(name, lambda x: x.unsqueeze_(0), "CompositeExplicitAutograd")
    assert found(f"contracts::{name}", [torch.rand(2, 3)]) == {*expected, NO_COMPILE}


def test_the_tag_dynamic_output_shape():
    op = define(lambda x, y: x[x > 0], lambda x, y: x.new_empty(x.numel()))
    assert ("tags", "dynamic_output_shape") in found(op, [torch.rand(3) + 1] * 2, vary=False)


def resize(out, sizes):
    if out.shape != sizes:
        if out.numel():
            warnings.warn("out was resized", stacklevel=1)
        out.resize_(sizes)
    return out


def careful_out(x, *, out):
    if not torch.can_cast(x.dtype, out.dtype) or out.device != x.device:
        raise TypeError("out does not fit")
    return resize(out, x.shape).copy_(x * 2)


def family(out=careful_out, in_place=lambda x: x.copy_(x * 2)):
    name = f"op{next(numbers)}"
    for schema, kernel in [
        ("(Tensor x) -> Tensor", lambda x: x.clone().copy_(x * 2)),
        ("_(Tensor(a!) x) -> Tensor(a!)", in_place),
        (".out(Tensor x, *, Tensor(a!) out) -> Tensor(a!)", out),
    ]:
        library.impl(
            library.define(name + schema) and name + schema.split("(")[0],
            kernel,
            "CompositeExplicitAutograd",
        )
    return getattr(torch.ops.contracts, name)


def restriding(x, *, out):
    return careful_out(x, out=out.resize_(0).resize_(x.shape) if out.shape == x.shape else out)


@pytest.mark.parametrize(
    ("forms", "expected"),
    [
        ({}, set()),
        ({"in_place": lambda x: x.mul_(3)}, {("forms", "values")}),
        ({"out": lambda x, *, out: careful_out(x, out=out).add_(1)}, {("forms", "values")}),
        ({"out": lambda x, *, out: resize(out, x.shape).copy_(x * 2)}, {("out", "cast")}),
        ({"out": lambda x, *, out: careful_out(x, out=out.resize_(x.shape))}, {("out", "warning")}),
        (
            {"out": lambda x, *, out: careful_out(x, out=out.view(x.shape) is None or out)},
            {("out", "resize")},
        ),
        ({"out": restriding}, {("out", "strides")}),
        (
            {"out": lambda x, *, out: careful_out(x, out=out).set_(x * 2)},
            {("out", "aliasing"), ("out", "strides")},
        ),
    ],
)
def test_forms_and_out(forms, expected):
    if torch.cuda.is_available() and ("out", "cast") in expected:
        expected = {*expected, ("out", "device")}
    # A fork could not use the GPU.
    assert found(family(**forms).default, [torch.rand(2, 3)], isolation="none") == expected


def test_an_audit_of_the_out_form_finds_the_same():
    op = family(out=lambda x, *, out: careful_out(x, out=out).add_(1)).out
    report = audit(op, [torch.rand(2, 3)], {"out": torch.empty(2, 3)})
    assert {(f.check, f.field) for f in report.findings} == {("forms", "values"), NO_COMPILE}


def as_if_contiguous(x):
    return x.as_strided(x.shape, torch.empty(x.shape).stride()) if x.stride()[:1] != (0,) else x


def test_values_and_gradients_do_not_depend_on_layout():
    assert ("layout", "values") in found(define(lambda x, y: add(x, as_if_contiguous(y)), fake_add))
    for backward, cause in [
        (lambda _, g: (as_if_contiguous(g), g), ("layout", "gradient")),
        (lambda _, g: (g.view(-1).view(g.shape), g), ("layout", "error")),
        (lambda _, g: (g.flatten(), g), ("backward", "error")),
    ]:
        op = define(add, fake_add)
        torch.library.register_autograd(op, backward, lib=planted)
        assert cause in found(op)


def test_lazy_bits_count():
    def ignoring(x, y):
        return add(x.conj() if x.is_conj() else x, y)

    op = define(ignoring, fake_add)
    assert found(op) == set()
    planted.impl(op, torch.library.fallthrough_kernel, "Conjugate")
    assert found(op) == {("lazy", "values")}


def test_claimed_dtypes():
    op = define(lambda x, y: add(x, y).erf_(), fake_add)
    floats = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
    assert found(op, claimed_dtypes=floats) == set()
    report = audit(op, example(), claimed_dtypes=[*floats[1:], torch.int64])
    assert {f.subject for f in report.findings} == {"float16", "int64"}
    assert found(op, claimed_dtypes=floats[1:]) == {("dtypes", "support")}


def test_output_device():
    op = define(lambda x, y: add(x, y).to("meta"), fake_add)
    assert ("device", "device") in found(op)


def composite(kernel):
    name = f"op{next(numbers)}"
    library.define(f"{name}(Tensor x, Tensor y) -> Tensor")
    library.impl(name, kernel, "CompositeImplicitAutograd")
    return f"contracts::{name}"


def swapping(x, y):
    z = x + y
    z.data = z.data.clone()
    return z


def peek(tensor):
    tensor.data_ptr()
    return tensor


def function(backward=lambda g: g, jvp=lambda t: t):
    methods = {
        "forward": lambda ctx, x: x.clone(),
        "backward": lambda ctx, g: backward(g),
        "jvp": lambda ctx, t: jvp(t),
    }
    kind = type(
        "Function", (torch.autograd.Function,), {k: staticmethod(v) for k, v in methods.items()}
    )
    return composite(lambda x, y: kind.apply(x) + y)


@pytest.mark.parametrize(
    ("op", "expected"),
    [
        (function(), set()),
        (composite(lambda x, y: peek(x) + y), {("data", "forward")}),
        (composite(lambda x, y: x * y.sum().item()), {("data", "forward")}),
        (composite(swapping), {("metadata", "forward")}),
        (function(backward=peek), {("data", "backward")}),
        (function(jvp=peek), {("data", "forward-mode AD")}),
    ],
)
def test_composite_compliance(op, expected):
    report = audit(op, example())
    assert {(f.field, f.phase) for f in report.findings} == expected, report
    assert all(f.check == "compliance" for f in report.findings)
