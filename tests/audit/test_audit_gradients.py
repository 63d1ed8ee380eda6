import itertools
import random

import pytest
import torch

from fauxtensor import audit

library = torch.library.Library("gradients", "FRAGMENT")
numbers = itertools.count()


def define(forward, backward, returns="Tensor", fake=None):
    name = f"op{next(numbers)}"
    library.define(f"{name}(Tensor x, Tensor w) -> {returns}")
    library.impl(name, forward, "CPU")
    torch.library.register_fake(f"gradients::{name}", fake or forward, lib=library)
    torch.library.register_autograd(
        f"gradients::{name}",
        lambda ctx, *grads: backward(*ctx.saved_tensors, *grads),
        setup_context=lambda ctx, inputs, output: ctx.save_for_backward(*inputs),
        lib=library,
    )
    return getattr(torch.ops.gradients, name).default


def example(make=torch.rand):
    torch.manual_seed(0)
    return [make(3, 4), make(3, 4)]


def wrong_inputs(report):
    return [f.subject for f in report.findings if f.field == "gradient"]


def reasons(report):
    return " | ".join(skipped.reason for skipped in report.skipped)


def product_gradients(x, w, g):
    return g * w.conj(), g * x.conj()


def one_element_off(x, w, g):
    dx = (g * w).contiguous()
    dx.view(-1)[7:8] *= 1.1
    return dx, g * x


@pytest.mark.parametrize("make", [torch.rand, torch.ones, torch.zeros])
@pytest.mark.parametrize(
    ("forward", "backward", "wrong"),
    [
        (torch.mul, lambda x, w, g: (g * x, g * w), ["input x", "input w"]),
        (torch.mul, lambda x, w, g: (g * w, g * x * 1.01), ["input w"]),
        (torch.mul, lambda x, w, g: (w, g * x), ["input x"]),
        (torch.mul, lambda x, w, g: (g * w, torch.zeros_like(w)), ["input w"]),
        (torch.mul, lambda x, w, g: (g * w, g * x * torch.nan), ["input w"]),
        (torch.mul, one_element_off, ["input x"]),
        # Only negative values show it.
        (lambda x, w: x.abs() + w, lambda x, w, g: (g, g), ["input x"]),
        (lambda x, w: x.relu() + w, lambda x, w, g: (g, g), ["input x"]),
    ],
)
def test_a_wrong_backward_pass_is_found(forward, backward, wrong, make):
    report = audit(define(forward, backward), example(make))
    assert sorted(wrong_inputs(report)) == sorted(wrong), report


@pytest.mark.parametrize("subject", ["faux", "torch"])
def test_the_finding_names_an_element_and_reproduces(subject):
    op = define(torch.mul, lambda x, w, g: (g * w, -g * x))
    finding = audit(op, example(), subject=subject).findings[0]
    assert (finding.check, finding.phase) == ("gradient", "backward")
    assert float(finding.real.split()[0]) == pytest.approx(-float(finding.fake), rel=1e-4)
    assert " at [0" in finding.real
    assert "faux" not in finding.python_reproducer
    with pytest.raises(AssertionError):
        exec(finding.python_reproducer, {})
    assert audit(op, example(), gradients=False).ok


def in_float32(x, w):
    return (x.float() * w.float()).to(x.dtype)


def without_float64(x, w):
    if x.dtype == torch.float64:
        raise RuntimeError("no float64")
    return x * w


@pytest.mark.parametrize("make", [torch.randn, torch.ones, torch.zeros])
@pytest.mark.parametrize(
    ("forward", "backward", "doubt"),
    [
        (torch.mul, product_gradients, None),
        (in_float32, product_gradients, None),
        (lambda x, w: (x * 300).sin() + w, lambda x, w, g: (g * 300 * (x * 300).cos(), g), None),
        (torch.maximum, lambda x, w, g: (g * (x >= w), g * (x < w)), None),
        (lambda x, w: x.relu() - (-x).relu() + w, lambda x, w, g: (g * (x != 0), g), None),
        (lambda x, w: x.round() + w, lambda x, w, g: (g, g), "straight-through"),
        (lambda x, w: x.bfloat16().to(x.dtype) + w, lambda x, w, g: (g, g), "not judged"),
        (lambda x, w: x * w * torch.rand(()), product_gradients, "random"),
        (lambda x, w: x * w + random.random(), product_gradients, "random"),
        (without_float64, product_gradients, "refuses float64"),
    ],
)
def test_what_cannot_be_judged_is_counted(forward, backward, doubt, make):
    report = audit(define(forward, backward), example(make))
    assert wrong_inputs(report) == [], report
    assert doubt is None or doubt in reasons(report)


def test_a_kink_is_counted():
    op = define(lambda x, w: x.relu() + w, lambda x, w, g: (g * (x > 0), g))
    assert "kink" in reasons(audit(op, example(torch.zeros), vary=False))


def test_a_missing_gradient_is_a_finding_only_if_the_example_asks_for_it():
    op = define(torch.mul, lambda x, w, g: (g * w.conj(), None))
    x, w = example()
    report = audit(op, [x, w])
    assert report.ok, report
    assert any("no gradient for input w" in note.text for note in report.notes)
    assert wrong_inputs(audit(op, [x, w.requires_grad_()])) == ["input w"]


def test_each_result_is_checked_but_one_that_is_ignored():
    def both(x, w):
        return x + w, x - w

    ignoring = audit(define(both, lambda x, w, g, h: (g, g), "(Tensor, Tensor)"), example())
    assert ignoring.ok, ignoring
    assert any("ignores the gradient of output 1" in note.text for note in ignoring.notes)
    wrong = define(both, lambda x, w, g, h: (g + h, g + h), "(Tensor, Tensor)")
    assert wrong_inputs(audit(wrong, example())) == ["input w"]


def test_a_missing_conjugate_counts_if_complex_numbers_are_meant_to_work():
    op = define(torch.mul, lambda x, w, g: (g * w, g * x))
    report = audit(op, example())
    assert report.ok, report
    assert any("wrong for complex" in note.text for note in report.notes)
    assert wrong_inputs(audit(op, [x.cfloat() * 1j for x in example()]))
    assert wrong_inputs(audit(op, example(), claimed_dtypes=[torch.float32, torch.complex64]))


@pytest.mark.parametrize(
    ("op", "args"),
    [
        ("aten::_softmax", [torch.randn(3, 4), 1, False]),
        ("aten::amax", [torch.ones(3, 4)]),
        ("aten::median", [torch.ones(5)]),
        ("aten::linalg_cholesky_ex", [torch.eye(3) + 0.2]),
        ("aten::native_layer_norm", [torch.randn(2, 5), [5], torch.rand(5), None, 1e-5]),
        ("aten::mul_.Tensor", [torch.randn(2, 3), torch.randn(3)]),
        ("aten::sqrt", [torch.zeros(3)]),
        ("aten::sort", [torch.zeros(2, 3)]),
    ],
)
def test_aten_raises_no_alarm(op, args):
    assert wrong_inputs(audit(torch._library.utils.lookup_op(op), args)) == []


def test_a_reference_judges_values_and_gradients_without_float64():
    def fields(backward, reference):
        report = audit(define(without_float64, backward), example(), reference=reference)
        return [(f.check, f.field) for f in report.findings]

    assert fields(product_gradients, torch.mul) == []
    assert fields(product_gradients, torch.add) == [("reference", "values")]
    assert fields(product_gradients, lambda x, w: (x * w).sum()) == [("reference", "sizes")]
    assert fields(product_gradients, lambda x, w: 1 / 0) == [("reference", "error")]
    assert fields(lambda x, w, g: (g * w, g * w), torch.mul) == [("reference", "gradient")]


def test_a_reference_may_choose_otherwise_at_a_tie():
    op = define(torch.maximum, lambda x, w, g: (g * (x >= w), g * (x < w)))
    report = audit(op, example(torch.ones), reference=torch.maximum)
    assert report.ok, report
    assert "tie" in reasons(report)


def scaling(factor_of_gradient):
    class Scale(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, settings, factor):
            ctx.factor = factor * settings["sign"]
            return torch.from_numpy(x.detach().resolve_conj().resolve_neg().numpy() * ctx.factor)

        @staticmethod
        def backward(ctx, g):
            return g * ctx.factor * factor_of_gradient, None, None

    return Scale


def test_a_plain_function():
    args = [torch.rand(3, 4), {"sign": -1}, 2.0]
    right = audit(scaling(1), args, reference=lambda x, settings, factor: x * -factor)
    assert right.ok, right
    assert audit(scaling(1), args).ok
    (finding,) = audit(scaling(2), args).findings
    assert (finding.op, finding.subject) == ("autograd_function::Scale", "input x")
    assert "fauxtensor.audit(Scale, [t0" in finding.python_reproducer
    with pytest.raises(TypeError, match="no keyword arguments"):
        audit(scaling(1), args[:2], {"factor": 2.0})


def test_a_function_must_declare_a_mutation():
    class Sly(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return x.detach().mul_(2).clone()

        @staticmethod
        def backward(ctx, g):
            return 2 * g

    class Open(Sly):
        @staticmethod
        def forward(ctx, x):
            ctx.mark_dirty(x)
            return x.mul_(2)

    assert "mutation" in [f.field for f in audit(Sly, torch.rand(3)).findings]
    report = audit(Open, torch.rand(3))
    assert report.ok, report


def test_a_kernel_without_float64_is_judged_roughly():
    report = audit(define(without_float64, lambda x, w, g: (g * w, -g * x)), example())
    assert wrong_inputs(report) == ["input w"], report


def test_a_gradient_that_is_wrong_only_in_the_examples_dtype():
    def backward(x, w, g):
        return g * w * (2 if g.dtype == torch.bfloat16 else 1), g * x

    report = audit(define(torch.mul, backward), [each.bfloat16() for each in example()])
    assert wrong_inputs(report) == ["input x"], report


def test_no_gradient_at_all_is_an_error():
    assert not audit(define(torch.mul, lambda x, w, g: (None, None)), example()).ok
