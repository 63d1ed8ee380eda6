"""Results whose sizes depend on known values, beside the real kernels.

CrossRef compares only what no value can change, which leaves out most of their strides.
"""

import itertools
import math
import warnings

import pytest
import torch
from torch.utils._pytree import tree_leaves

from fauxtensor import FakeMode

aten = torch.ops.aten
DEVICES = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]
SIZES = [(), (1,), (6,), (0,), (3, 4), (1, 4), (4, 1), (0, 3), (3, 2, 4), (2, 1, 3)]
FILLS = {
    "zeros": lambda n: n * 0,
    "one": lambda n: (n == 0).long(),
    "some": lambda n: n // 2 % 3,
    "rows": lambda n: n // 8,
    "all": lambda n: n + 1,
}
LAYOUTS = {
    "contiguous": lambda x: x,
    "reversed": lambda x: x.permute(list(range(x.dim()))[::-1]),
    "gaps": lambda x: torch.stack([x, x], -1)[..., 1],
}
FLAGS = list(itertools.product([False, True], repeat=2))


def outs(result):
    """Ways to make an `out=` tensor for it."""
    sizes = result.shape
    yield lambda: result.new_empty(0)
    yield lambda: result.new_empty(50)[3:]
    yield lambda: result.new_empty(sizes)
    yield lambda: result.new_empty(*sizes, 2)[..., 1]
    yield lambda: result.new_empty(sizes[::-1]).t()
    yield lambda: result.new_empty(()).expand(sizes)
    yield lambda: result.new_empty(0, dtype=torch.int16)


def with_outs(op, *arguments):
    yield lambda: op(*arguments)
    for out in outs(op(*arguments)):
        yield lambda out=out: op(*arguments, out=out())


def nonzero(x):
    yield from with_outs(torch.nonzero, x)
    yield lambda: x.nonzero(as_tuple=True)


def masked_select(x):
    yield from with_outs(torch.masked_select, x, x.bool())
    yield lambda: x.masked_select(x.bool().expand(2, *x.shape))
    yield lambda: x.expand(2, *x.shape).masked_select(x.bool())


def index(x):
    for before, after in itertools.product([(), (2,), (1, 3)], [(), (3,), (2, 1)]):
        sizes = (*before, *x.shape, *after)
        where = (*[slice(None)] * len(before), x.bool())
        for turn in range(max(len(sizes), 1)):
            order = [*range(turn, len(sizes)), *range(turn)]
            for dims in order, order[::-1]:
                source = torch.empty_permuted(sizes, dims, device=x.device)
                yield lambda source=source, where=where: source[where]


def distinct_elements(x):
    for inverse, counts in FLAGS:
        yield lambda flags=(True, inverse): aten._unique(x, *flags)
        yield lambda flags=(True, inverse, counts): aten._unique2(x, *flags)
        yield lambda flags=(inverse, counts): aten.unique_consecutive(x, *flags)


def distinct_slices(x):
    for dim, flags in itertools.product(range(-1, x.dim()), FLAGS):
        yield lambda dim=dim, flags=flags: aten.unique_dim(x, dim, True, *flags)
        yield lambda dim=dim, flags=flags: aten.unique_dim_consecutive(x, dim, *flags)
        yield lambda dim=dim, flags=flags: aten.unique_consecutive(x, *flags, dim)


def counted(x):
    yield x.bincount
    yield lambda: x.bincount(x.float(), minlength=2)
    yield lambda: torch.repeat_interleave(x)
    yield lambda: x.repeat_interleave(x.flatten())


def layout(tensor):
    if tensor is None:
        return None
    nbytes = tensor.untyped_storage().nbytes()
    return tuple(tensor.shape), tensor.stride(), tensor.storage_offset(), nbytes, tensor.dtype


def outcomes(calls, device):
    found = {}
    for sizes, fill, name, dtype in itertools.product(
        SIZES, FILLS, LAYOUTS, [torch.long, torch.bool]
    ):
        numbers = FILLS[fill](torch.arange(math.prod(sizes), device=device))
        for i, call in enumerate(calls(LAYOUTS[name](numbers.to(dtype).view(sizes)))):
            try:
                outcome = [layout(each) for each in tree_leaves(call())]
            except (RuntimeError, IndexError) as error:
                outcome = type(error)
            found[sizes, fill, name, dtype, i] = outcome
    return found


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    "calls", [nonzero, masked_select, index, distinct_elements, distinct_slices, counted]
)
def test_layouts_and_errors_are_the_real_kernels(calls, device):
    with warnings.catch_warnings(action="ignore"):
        real = outcomes(calls, device)
        with FakeMode():
            fake = outcomes(calls, device)
    assert sum(isinstance(outcome, list) for outcome in real.values()) > 200
    assert [(key, real[key], fake[key]) for key in real if real[key] != fake[key]] == []


def test_fake_cuda_has_the_layouts_that_a_gpu_gave():
    with FakeMode(), torch.device("cuda"):
        x = (torch.arange(12) // 2 % 3).view(3, 4)
        rows = torch.nonzero(x * 0, out=torch.empty(0, 2, dtype=torch.long))
        assert layout(rows) == ((0, 2), (1, 1), 0, 0, torch.long)
        assert layout(x.unique()) == ((3,), (1,), 0, 96, torch.long)
        assert layout((x < 0).unique()) == ((1,), (1,), 0, 2, torch.bool)
        assert layout(x.unique(dim=1)) == ((3, 2), (2, 1), 0, 48, torch.long)
