import copy
import dataclasses

import pytest
import torch

from fauxtensor import check_model


def found(*args, **options):
    return {(f.subject, f.field) for f in check_model(*args, **options).findings}


def reference(x, y):
    y.add_(1)
    return {"product": x * y, "count": x.numel()}


def inputs():
    torch.manual_seed(0)
    return torch.rand(4, 6)[:, ::2].t().requires_grad_(), torch.rand(3, 4)


@pytest.mark.parametrize(
    ("candidate", "expected"),
    [
        (reference, set()),
        (lambda x, y: (x * y.add_(1) + 0.01, 12), {("output 0", "values")}),
        (lambda x, y: ((x * y.add_(1)).contiguous(), 12), {("output 0", "strides")}),
        (lambda x, y: (x * y.add_(1), 13), {("output 1", "value")}),
        (lambda x, y: x * y.add_(1), {("call", "outputs")}),
        (lambda x, y: (x * (y + 1), 12), {("input 1", "mutation")}),
        (lambda x, y: (x.detach() * y.add_(1) + (x - x.detach()), 12), {("input 0", "gradient")}),
        (lambda x, y: x @ x, {("call", "error")}),
    ],
)
def test_each_kind_of_difference(candidate, expected):
    x, y = inputs()
    assert found(reference, candidate, [x, y]) == expected
    assert torch.equal(y, inputs()[1])
    assert x.grad is None


def test_copies_keep_strides_and_aliasing():
    base = torch.rand(4, 6)
    seen = []

    def model(a, *, b):
        seen.append(
            (
                a.stride(),
                b.storage_offset(),
                torch._C._is_alias_of(a, b),
                torch._C._is_alias_of(a, base),
            )
        )
        return a.sum() + b.sum()

    assert check_model(model, model, [base[:, ::2]], {"b": base[1]}, low_precision=torch.half).ok
    assert set(seen) == {((6, 2), 6, True, False)}


def test_a_compiled_module_with_state_and_dropout():
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.BatchNorm1d(4), torch.nn.Dropout())
    before = copy.deepcopy(model.state_dict())
    report = check_model(model, torch.compile(model, backend="aot_eager"), torch.rand(8, 4))
    assert report.ok, report
    assert all(torch.equal(before[name], value) for name, value in model.state_dict().items())
    assert model[0].weight.grad is None

    other = copy.deepcopy(model)
    other[1].momentum = 0.5
    assert ("input 1.running_mean", "mutation") in found(model, other, torch.rand(8, 4))
    other = copy.deepcopy(model)
    other[0].weight.data.mul_(-1)
    assert ("output 0", "values") in found(model, other, torch.rand(8, 4))


@pytest.mark.parametrize(("factor", "ok"), [(0.125, True), (0.127, False)])
def test_gradients_that_the_references_rounding_explains_are_counted(factor, ok):
    def reference(x):
        return (x - x.detach()) * 1024.125 - (x - x.detach()) * 1024 + x.detach()

    def candidate(x):
        return (x - x.detach()) * factor + x.detach()

    report = check_model(reference, candidate, [torch.ones(999, requires_grad=True)])
    assert report.ok == ok
    assert ("1 unchecked" in str(report)) == ok


def test_low_precision_finds_what_float32_hides():
    x = torch.rand(512) + 30

    def one_pass(x):
        return (x * x).mean() - x.mean() ** 2

    def two_passes(x):
        return (x - x.mean()).square().mean()

    assert found(two_passes, one_pass, x, tolerance=(0.05, 0)) == set()
    low = {"tolerance": (0.05, 0), "low_precision": torch.bfloat16}
    assert found(two_passes, one_pass, x, **low) == {("output 0", "values")}
    assert found(two_passes, lambda x: x.var(correction=0), x, **low) == set()


def test_the_references_error_passes_through():
    with pytest.raises(ZeroDivisionError):
        check_model(lambda x: 1 / 0, lambda x: x, torch.ones(1))
    with pytest.raises(ValueError, match="floating-point dtype, not int64"):
        check_model(torch.sin, torch.sin, torch.ones(1), low_precision=torch.int64)


def test_a_huge_value_hides_no_other():
    def masked(x, shift=0.0):
        return (x + shift).masked_fill(torch.eye(4, dtype=torch.bool), -1e9)

    assert found(masked, lambda x: masked(x, 0.5), [torch.rand(4, 4)]) == {("output 0", "values")}


def test_a_small_gradient_is_judged_at_its_own_scale():
    def negated(x):
        return 2 * x.mean().detach() - x.mean()

    x = torch.rand(512, 512, requires_grad=True)
    assert found(torch.mean, negated, [x]) == {("input 0", "gradient")}


@dataclasses.dataclass
class Result:
    logits: torch.Tensor


@pytest.mark.parametrize(
    "wrap",
    [
        Result,
        lambda x: torch.distributions.Normal(x, 1.0),
        lambda x: torch.nested.nested_tensor([x[:1], x[1:]], layout=torch.jagged),
    ],
)
def test_results_are_taken_apart(wrap):
    assert not found(lambda x: wrap(x * 2), lambda x: wrap(x + x), [torch.rand(3, 2)])
    assert found(lambda x: wrap(x * 2), lambda x: wrap(x * 3), [torch.rand(3, 2)])


def test_dicts_are_compared_by_key():
    def ordered(x):
        return {"a": x + 1, "b": x + 2}

    assert not found(ordered, lambda x: {"b": x + 2, "a": x + 1}, [torch.rand(3)])
    assert found(ordered, lambda x: {"b": x + 1, "a": x + 2}, [torch.rand(3)])


def test_a_check_that_compares_no_result_fails():
    assert not check_model(lambda _: object(), lambda _: object(), [torch.rand(3)]).ok


class Counter(torch.nn.Module):
    def __init__(self, step):
        super().__init__()
        self.step, self.count = step, torch.nn.Buffer(torch.ones(2))

    def forward(self, x):
        self.count = self.count + self.step
        return x + 1


def test_a_reassigned_buffer_is_compared_under_another_name():
    assert not found(Counter(1), torch.nn.Sequential(Counter(1)), [torch.rand(3)])
    assert found(Counter(1), torch.nn.Sequential(Counter(2)), [torch.rand(3)])
