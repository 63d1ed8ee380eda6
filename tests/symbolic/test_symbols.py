import itertools
import math

import pytest
import torch
from torch.nn import functional
from torch.utils._pytree import tree_leaves

import fauxtensor
from fauxtensor import DataDependentError, FakeMode, Symbols, evaluate, prove


def layout(tensor, values=None):
    numbers = (*tensor.shape, *tensor.stride(), tensor.storage_offset())
    return tensor.dtype, [evaluate(number, values or {}) for number in numbers]


def with_gradients(function, *sizes):
    leaves = []

    def new(*shape, dtype=torch.float32):
        leaves.append(torch.zeros(shape, dtype=dtype, requires_grad=dtype.is_floating_point))
        return leaves[-1]

    outputs = tree_leaves(function(new, *sizes))
    if outputs[0].requires_grad:
        inputs = [leaf for leaf in leaves if leaf.requires_grad]
        outputs += torch.autograd.grad(outputs[0], inputs, torch.ones_like(outputs[0]))
    return outputs


def test_shapes_can_be_read_and_computed_with():
    symbols = Symbols()
    h = symbols.new("h", hint=9)
    with FakeMode():
        y = functional.max_pool2d(torch.empty(2, 3, h, 8), 3, 2, 1)
    assert str(y.shape) == "torch.Size([2, 3, (h + 1)//2, 4])"
    assert "(h + 1)//2" in repr(y)
    computed = [y.numel() // 3, h % 4, h**2, -h, abs(3 - h), h << 2, math.ceil(h / 2)]
    computed += [torch.sym_int(h * 0.7), round(h / 4), torch.sym_max(h, 20), (h > 3) & (h < 50)]
    assert [evaluate(each, {"h": 10}) for each in computed] == [
        *(40, 2, 100, -10, 7, 40, 5),
        *(7, 2, 20, True),
    ]
    assert [prove(h > 0), prove(h < 0), prove(h > 5)] == [True, False, None]
    assert symbols.guards == []
    assert h > 5
    (guard,) = symbols.guards
    assert (str(guard.condition), guard.kind, guard.op) == ("h >= 6", "branch", "")
    assert not evaluate(guard.condition, {"h": 5})
    assert [symbols.admit({"h": n}) for n in (5, 6)] == [False, True]


@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize("autocast", [False, True])
def test_a_transformer_keeps_batch_and_sequence_symbolic(device, autocast):
    def step(batch, length):
        with torch.device(device), torch.autocast(device, torch.bfloat16, enabled=autocast):
            model = torch.nn.TransformerEncoderLayer(64, 4, 128, batch_first=True)
            x = torch.empty(batch, length, 64, requires_grad=True)
            y = model(x)
        y.square().mean().backward()
        return y, x.grad

    symbols = Symbols()
    with FakeMode():
        symbolic = step(symbols.new("b", min=2, hint=4), symbols.new("s", min=2, hint=16))
        assert str(symbolic[1].shape) == "torch.Size([b, s, 64])"
        for values in ({"b": 2, "s": 40}, {"b": 7, "s": 3}):
            assert symbols.admit(values), symbols.guards
            static = step(*values.values())
            assert [layout(t, values) for t in symbolic] == [layout(t) for t in static]


# LibTorch's own forms of these would specialize.
COMPOSITES = {
    "matmul": lambda new, a, b: new(a, b, 4) @ new(4, b),
    "matmul of batches": lambda new, a, b: new(a, 1, b, 4) @ new(3, 4, b),
    "matmul from the left": lambda new, a, b: new(b, 4) @ new(a, 4, 5),
    "matmul with a vector": lambda new, a, b: new(a, b, 4).transpose(0, 1) @ torch.ones(4),
    "matmul with a batch of one": lambda new, a, b: new(1, b, 4) @ new(a, 4, b),
    "interpolate": lambda new, a, b: functional.interpolate(new(a, 2, b, 4), scale_factor=1.7),
    "interpolate to a size": lambda new, a, b: functional.interpolate(
        new(a, 2, 3, 4), size=(b, 2 * b), mode="bilinear"
    ),
    "factories": lambda new, a, b: [
        torch.ones(a, b),
        torch.full((a, 2), 3),
        torch.randint(5, (b,)),
        new(2).new_zeros(a, b),
    ],
    "slice": lambda new, a, b: new(a, b)[1:, ::2],
    "slice_scatter": lambda new, a, b: new(b, a).t().slice_scatter(new(a, 1), 1, 0, 1),
    "select_scatter": lambda new, a, b: new(a, b).select_scatter(new(b), 0, -1),
    "diag_embed": lambda new, a, b: new(a, b).diag_embed(1, 0, 2),
    "logsumexp": lambda new, a, b: new(b, a).t().logsumexp(1),
    "cummax": lambda new, a, b: new(b, a).t().cummax(1),
    "max_pool1d": lambda new, a, b: functional.max_pool1d(new(a, b, 6).detach().mT, 2, 1),
    "one_hot": lambda new, a, b: functional.one_hot(new(a, b, dtype=torch.long), 3),
}


@pytest.mark.parametrize("name", COMPOSITES)
def test_composites_keep_their_symbols_and_equal_real_runs(name):
    symbols = Symbols()
    with FakeMode(symbols=symbols):
        symbolic = with_gradients(
            COMPOSITES[name], symbols.new("a", hint=6), symbols.new("b", hint=7)
        )
    assert symbols.admit({"a": 10, "b": 13}), symbols.guards
    for a, b in itertools.product((1, 2, 10), (1, 2, 13)):
        if symbols.admit(values := {"a": a, "b": b}):
            real = with_gradients(COMPOSITES[name], a, b)
            assert [layout(t, values) for t in symbolic] == [layout(t) for t in real]


UNKNOWNS = {
    "nonzero": (lambda x: x.nonzero(), (0, 6)),
    "masked_select": (lambda x: x.masked_select(x > 1), (0, 6)),
    "unique": (lambda x: x.unique(), (1, 6)),
    "mask": (lambda x: x[x[:, 0] > 1], (0, 3)),
    "bincount": (lambda x: x.flatten().bincount(minlength=2), (2, None)),
    "repeat_interleave": (lambda x: x.repeat_interleave(x[:, 1], dim=0), (0, None)),
    "item": (lambda x: torch.ones(x.byte().max().item(), 2), (0, 255)),
}


@pytest.mark.parametrize("name", UNKNOWNS)
def test_sizes_that_depend_on_values_are_bounded_unknowns(name):
    function, bounds = UNKNOWNS[name]
    x = torch.tensor([[2, 0], [0, 3], [4, 4]])
    symbols = Symbols()
    with FakeMode(symbols=symbols) as mode:
        fake = function(mode.from_tensor(x)).float().exp()
    real = function(x).float().exp()
    (unknown,) = symbols.list
    assert (unknown.min, unknown.max) == bounds
    assert symbols.admit(values := {unknown.name: len(real)})
    assert layout(fake, values) == layout(real)


def test_a_mask_has_one_count_until_it_is_written_to():
    symbols = Symbols()
    with FakeMode(symbols=symbols):
        x = torch.empty(8, 3, requires_grad=True)
        mask = x[:, 0] > 0
        first = x[mask]
        functional.linear(first * x[mask], torch.empty(5, 3)).sum().backward()
        assert x.grad.shape == (8, 3)
        mask.logical_not_()
        first * x[mask]
    assert [symbols.admit({"u0": 3, "u1": count}) for count in (3, 4)] == [True, False]


def test_a_slice_may_end_at_an_item_of_either_sign():
    symbols = Symbols()
    with FakeMode(symbols=symbols):
        x = torch.empty(symbols.new("n", hint=6))
        end = torch.empty((), dtype=torch.long).item()
        parts = x[:end], x[end:]
    for value in -9, -2, 0, 4, 9:
        values = {"n": 6, "u0": value}
        real = torch.empty(6)[:value], torch.empty(6)[value:]
        assert [layout(each, values) for each in parts] == [layout(each) for each in real]


def test_an_undecidable_branch_is_decided_by_a_check():
    with FakeMode(symbols=Symbols()):
        count = torch.empty(4, dtype=torch.long).sum().item()
        with pytest.raises(DataDependentError, match=r"u0 >= 3.*aten::item.*torch\._check"):
            bool(count > 2)
        torch._check(count > 5)
        assert count > 2
        assert isinstance(torch.empty(()).item() * 2, torch.SymFloat)
        with pytest.raises(DataDependentError):
            bool(torch.empty(3).any())


def test_crossref_runs_the_fake_side_on_symbols():
    model = torch.nn.Sequential(torch.nn.Conv2d(3, 4, 3, 2), torch.nn.Flatten(), torch.nn.GELU())
    with fauxtensor.CrossRefMode(exact=True, subject="symbolic") as checked:
        model(torch.randn(2, 3, 9, 7)).sum().backward()
    assert checked.report.checked > 5
    assert checked.report.unchecked == 0


def test_a_symbolic_audit_finds_a_kernel_that_needs_plain_sizes():
    @torch.library.custom_op("symbols_test::doubled", mutates_args=())
    def doubled(x: torch.Tensor) -> torch.Tensor:
        return torch.cat([x, x]).contiguous()

    @doubled.register_fake
    def _(x):
        rows = 2 * x.shape[0] if isinstance(x.shape[0], int) else x.shape[0]
        return x.new_empty(rows, *x.shape[1:])

    example = (torch.ones(3, 4),)
    assert fauxtensor.audit(doubled, example, vary=False).ok
    (finding,) = fauxtensor.audit(doubled, example, vary=False, subject="symbolic").findings
    assert finding.field == "sizes"
    assert 'subject="symbolic"' in finding.python_reproducer


def test_a_slice_of_a_table_may_be_as_long_as_the_table():
    symbols = Symbols()
    n = symbols.new("n", min=2, hint=8)
    with FakeMode(symbols=symbols):
        torch.ops.aten.slice(torch.empty(1, 512), 1, 0, n).expand(3, n)
    assert [symbols.admit({"n": each}) for each in (511, 512, 513)] == [True, True, False]
