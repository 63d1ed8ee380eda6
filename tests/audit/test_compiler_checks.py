"""What a compiler needs of a fake kernel. Each reproducer must fail with no help from Faux."""

import pytest
import torch

import fauxtensor
from benchmarks.planted_faults import FAULTY, define, example
from fauxtensor import audit

UNARY = "(Tensor x) -> Tensor"
PAIR = "(Tensor x) -> (Tensor, Tensor)"


def zeros(x):
    return x.new_zeros(x.shape)


def positive(x):
    return x[x > 0].clone()


def dynamic(**bounds):
    return torch.library.get_ctx().new_dynamic_size(**bounds)


def errors(op, *args):
    found = [f for f in audit(op, args).findings if f.severity == "error"]
    for finding in found:
        assert "faux" not in finding.python_reproducer
        torch._dynamo.reset()
        with (
            torch._dynamo.config.patch(capture_scalar_outputs=False),
            pytest.raises(Exception) as e,
        ):
            exec(finding.python_reproducer, {})
        assert e.type not in {NameError, SyntaxError, ImportError}
    return [(f.check, f.field) for f in found]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("fixes a size", ("symbols", "fixed")),
        ("forgets the device", ("gpu", "device")),
        ("a view that does not compile", ("compile", "error")),
    ],
)
def test_a_planted_fault(name, cause):
    assert errors(FAULTY[name], *example()) == [cause]


@pytest.mark.parametrize(
    ("fake", "field"),
    [
        (lambda x: zeros(x) if x.size(0) > 100 else x.new_empty(x.shape), "guard"),
        (lambda x: x.new_empty([size.numerator for size in x.shape]), "symbols"),
        (lambda x: zeros(x) if x.size(0) != 0 else x.new_empty(x.shape), "unbacked"),
    ],
)
def test_a_fake_kernel_on_symbols(fake, field):
    assert errors(define(zeros, fake, UNARY), torch.rand(5, 6)) == [("symbols", field)]


def test_a_guard_that_the_result_needs_is_no_finding():
    def padded(x):
        return x.new_zeros(x.size(0), 128 if x.size(1) > 64 else 64)

    assert audit(define(padded, padded, UNARY), [torch.rand(5, 6)]).findings == []


def shared_size(x):
    size = dynamic()
    return x.new_empty(size), x.new_empty(size)


@pytest.mark.parametrize(
    ("real", "fake", "schema", "field"),
    [
        (positive, lambda x: x.new_empty(dynamic(max=3)), UNARY, "bounds"),
        (lambda x: (positive(x), positive(-x)), shared_size, PAIR, "sizes"),
        (
            lambda x: torch.stack([positive(x)] * 2).t(),
            lambda x: x.new_empty(dynamic(), 2),
            UNARY,
            "strides",
        ),
    ],
)
def test_a_dynamic_size(real, fake, schema, field):
    assert errors(define(real, fake, schema), torch.ones(6)) == [("symbols", field)]


def test_gradients_that_only_eager_mode_has():
    op = define(torch.clone, torch.empty_like, UNARY)
    assert errors(op, torch.rand(3, 4, requires_grad=True)) == [("compile", "gradient")]


def test_an_operator_with_no_backward_formula_compiles():
    op = torch.library.custom_op("checks::no_formula", zeros, mutates_args=(), schema=UNARY)
    op.register_fake(zeros)
    assert audit(op, [torch.rand(3, 4)]).findings == []


def test_a_fake_kernel_gets_no_trailing_default():
    op = define(lambda x, y=False: zeros(x), zeros, "(Tensor x, bool y=False) -> Tensor")
    with fauxtensor.FakeMode():
        assert op(torch.empty(3)).shape == (3,)


def test_crossref_lets_a_dynamic_compile_through():
    x = torch.rand(3, 4)
    with fauxtensor.CrossRefMode() as mode:
        result = torch.compile(torch.sin, backend="aot_eager", dynamic=True)(x)
    assert mode.report.ok
    assert torch.equal(result, x.sin())
