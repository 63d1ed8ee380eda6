"""Long lists and chains of symbols. benchmarks/symbolic_growth.py times them."""

import itertools
import random

import pytest
import torch

from fauxtensor import FakeMode, Symbols, evaluate, prove


def layout(tensor, values=None):
    numbers = (*tensor.shape, *tensor.stride(), tensor.storage_offset())
    return [evaluate(number, values or {}) for number in numbers]


def test_a_split_by_many_unknown_counts_asserts_what_it_needs():
    counts = [i % 3 for i in range(256)]
    symbols = Symbols()
    with FakeMode(symbols=symbols):
        pieces = torch.empty(sum(counts), 4).split(torch.randint(5, (256,)).tolist())
        assert torch.cat(pieces).shape == (sum(counts), 4)
    values = {f"u{i}": count for i, count in enumerate(counts)}
    real = torch.empty(sum(counts), 4).split(counts)
    assert [layout(piece, values) for piece in pieces] == [layout(piece) for piece in real]
    assert {guard.kind for guard in symbols.guards} == {"assertion"}
    assert symbols.admit(values)
    assert not symbols.admit({**values, "u0": 1})
    assert not symbols.admit({**values, "u0": -1, "u1": 2})


def test_a_cat_of_many_unknown_lengths_is_their_sum():
    symbols = Symbols()
    with FakeMode(symbols=symbols):
        x = torch.randn(64, requires_grad=True)
        joined = torch.cat([x[x > 0] for _ in range(256)])
        assert layout(joined, {f"u{i}": i % 2 for i in range(256)}) == [128, 1, 0]
        joined.sum().backward()
        assert x.grad.shape == (64,)


@pytest.mark.parametrize("join", [torch.stack, lambda parts: torch.cat(parts, 1)])
def test_joining_asserts_that_other_sizes_are_equal(join):
    symbols = Symbols()
    with FakeMode(symbols=symbols):
        sizes = [symbols.new(f"n{i}", min=2) for i in range(64)]
        join([torch.empty(size, 3) for size in sizes])
    assert prove(sizes[0] == sizes[-1])
    assert {guard.kind for guard in symbols.guards} == {"assertion"}


@pytest.mark.parametrize(
    "cut",
    [
        lambda i, n: slice(1, -1),
        lambda i, n: slice(2, None),
        lambda i, n: slice(None, -3),
        lambda i, n: slice(1, 990 - 2 * i),
        lambda i, n: slice(2 * i - 990, -1),
        lambda i, n: [slice(1, None), slice(None, 990 - 2 * i), slice(2 * i - 985, None)][i % 3],
        lambda i, n: slice(n, -n),
    ],
)
def test_nested_slices_keep_a_short_length(cut):
    def nested(length, step):
        x = torch.empty(length)
        for i in range(100):
            x = x[cut(i, step)]
        return x

    symbols = Symbols()
    with FakeMode(symbols=symbols):
        x = nested(symbols.new("h", hint=1000), symbols.new("n", hint=2))
    assert len(str(x.shape[0])) < 60
    admitted = [h for h in (1, 150, 201, 700, 1000, 1500) if symbols.admit({"h": h, "n": 2})]
    assert len(admitted) > 1, symbols.guards
    for h in admitted:
        assert layout(x, {"h": h, "n": 2}) == layout(nested(h, 2))


def test_any_three_slices_equal_the_real_ones():
    choose = random.Random(0)
    ends = [None, -(2**63), -(2**63) + 1, 2**63 - 1, 2**50, *range(-7, 8)]
    for _ in range(150):
        cuts = [(choose.choice(ends), choose.choice(ends), choose.choice([1, 1, 2])) for _ in "abc"]

        def nested(length, cuts=cuts):
            x = torch.empty(length)
            for cut in cuts:
                x = torch.ops.aten.slice(x, 0, *cut)
            return x

        symbols = Symbols()
        with FakeMode(symbols=symbols):
            x = nested(symbols.new("h", min=0, hint=9))
        for h in range(16):
            if symbols.admit({"h": h}):
                assert layout(x, {"h": h}) == layout(nested(h)), (cuts, h)


def test_a_long_chain_of_bounds_keeps_its_ends():
    symbols = Symbols()
    sizes = [symbols.new(f"s{i}", hint=i + 2) for i in range(3000)]
    assert all(a < b for a, b in itertools.pairwise(sizes))
    assert [prove(sizes[-1] >= 3000), prove(sizes[-1] > 3000)] == [True, None]
    assert prove(sizes[-1] > sizes[-5])
    with FakeMode(symbols=symbols):
        x = torch.randn(64)
        for _ in range(100):
            x = x[x > 0]
    assert [prove(x.shape[0] <= 64), prove(x.shape[0] < 64)] == [True, None]


@pytest.mark.parametrize("sizes", [lambda n: (n, n, 2), lambda n: (0,), lambda n: (n, n, n)])
@pytest.mark.parametrize("other", [lambda a: a.mT, lambda a: a[0].t(), lambda a: a[0, 0]])
@pytest.mark.filterwarnings("ignore:An output with one or more elements")
def test_matmul_resizes_a_symbolic_out(sizes, other):
    def product(n):
        a = torch.ones(n, n, 2)
        return torch.matmul(a, other(a), out=torch.empty(sizes(n)))

    symbols = Symbols()
    with FakeMode(symbols=symbols):
        out = product(symbols.new("n", hint=4))
    assert symbols.admit({"n": 5})
    assert layout(out, {"n": 5}) == layout(product(5))
