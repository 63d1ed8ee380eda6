"""Which calls an audit makes, and which of their findings are errors."""

import pytest
import torch

from benchmarks.planted_faults import define
from fauxtensor import audit

UNARY = "(Tensor x) -> Tensor"


def zeros(x, *_):
    return x.new_zeros(x.shape)


def wrong_if(condition, schema):
    """The real result then has another dtype."""
    return define(lambda x, *y: zeros(x).int() if condition(x, *y) else zeros(x), zeros, schema)


def severities(op, *args, **options):
    return [finding.severity for finding in audit(op, args, **options).findings]


@pytest.mark.parametrize(
    ("kind", "given", "condition"),
    [
        ("bool", False, lambda _, y: y),
        ("int", 8, lambda _, y: y == 4),
        ("str", "sum", lambda _, y: y == "mean"),
        ("ScalarType", torch.float32, lambda _, y: y == torch.bfloat16),
        ("Tensor?", torch.ones(4), lambda _, y: y is None),
        ("Tensor?", None, lambda _, y: y is not None),
        ("Tensor[]", [torch.ones(4), torch.ones(4)], lambda _, y: len(y) == 3),
    ],
)
def test_each_kind_of_argument_is_varied(kind, given, condition):
    def real(x, y):
        if isinstance(y, str) and y not in ("sum", "mean"):
            raise ValueError("y must be 'sum' or 'mean'")
        return zeros(x).int() if condition(x, y) else zeros(x)

    op = define(real, zeros, f"(Tensor x, {kind} y) -> Tensor")
    assert severities(op, torch.rand(3, 5), given, accepts_invalid="note") == ["error"]


@pytest.mark.parametrize(
    ("condition", "severity"),
    [
        (lambda x: x.dim() == 2 and x.size(1) > 4096, "error"),
        (lambda x: x.dtype == torch.half, "error"),
        (lambda x: x.dtype == torch.int8, "warning"),
        (lambda x: x.dim() == 0, "warning"),
    ],
)
def test_only_a_plausible_call_gives_an_error(condition, severity):
    op = wrong_if(condition, UNARY)
    report = audit(op, [torch.rand(3, 5)])
    assert ([f.severity for f in report.findings], report.ok) == ([severity], severity != "error")
    assert severities(op, torch.rand(3, 5), strict=True) == ["error"]


def test_layouts_are_varied_at_the_examples_own_size():
    op = wrong_if(lambda x: x.shape == (256, 256) and not x.is_contiguous(), UNARY)
    assert severities(op, torch.rand(256, 256)) == ["error"]


def test_offsets_stay_valid_with_their_values():
    def real(x, offsets):
        if offsets[0] != 0 or offsets[-1] != len(x) or (offsets.diff() < 0).any():
            raise ValueError("the offsets do not cover x")
        return zeros(x).int() if len(x) > 1000 else zeros(x)

    op = define(real, zeros, "(Tensor x, Tensor y) -> Tensor")
    assert "error" in severities(op, torch.rand(7), torch.tensor([0, 2, 7]))


def test_a_scale_for_each_block_follows_the_size():
    def real(x, scales, block):
        if x.numel() != scales.numel() * block:
            raise ValueError("there is one scale for each block")
        return zeros(x).int() if x.numel() > 1000 else zeros(x)

    op = define(real, zeros, "(Tensor x, Tensor y, int z) -> Tensor")
    assert "error" in severities(op, torch.rand(48), torch.rand(3), 16)


def test_one_check_in_the_fake_kernel_is_one_finding():
    def fake(x):
        torch._check(x.dtype == torch.float32, lambda: f"x is {x.dtype}")
        return zeros(x)

    assert severities(define(zeros, fake, UNARY), torch.rand(3, 5)) == ["warning"]
