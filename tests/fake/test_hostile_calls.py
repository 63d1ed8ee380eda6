"""Calls on which LibTorch's own kernels crash, run out of memory or read past an argument."""

import contextlib

import pytest
import torch
from torch import empty

from fauxtensor import FakeMode, UnsupportedOperatorError

aten = torch.ops.aten


def longs(*sizes):
    return empty(sizes, dtype=torch.long)


INVALID = {
    "self_num_batch_dims": lambda: aten._new_zeros_with_same_feature_meta(
        empty(2), empty(3), self_num_batch_dims=-2
    ),
    "no dimension": lambda: aten._add_batch_dim(empty(()), 0, 1),
    "out_dim": lambda: aten._remove_batch_dim(empty(4), 3, 2, -9),
    "equally long": lambda: aten._foreach_copy([], [empty(1)]),
    "groups": lambda: aten.native_channel_shuffle(empty(2, 4, 3, device="cuda"), 0),
    "must have heads": lambda: aten._scaled_dot_product_attention_math(
        empty(2, 4, 3, 8), empty(2, 2, 5, 8), empty(2, 0, 5, 8), enable_gqa=True
    ),
    "padding": lambda: aten.slow_conv3d_forward(
        empty(1, 1, 3, 3, 3), empty(1, 1, 2, 2, 2), [2] * 3, None, [1] * 3, [1]
    ),
    "mode must be": lambda: aten._embedding_bag(empty(5, 3), longs(0), longs(2), mode=4),
    "reach past": lambda: aten.index(empty(2, 2), [empty(2, 2).bool(), None]),
    "one channel": lambda: aten.native_batch_norm(
        empty(2, 1, 4), empty(3), None, None, None, True, 0.1, 1e-5
    ),
}

ENDLESS = {
    "tensor_split": lambda x: x.tensor_split(1 << 40),
    "unsafe_split": lambda x: x.unsafe_split(2),
    "chunk": lambda x: x[:0].chunk(1 << 40),
    "diff": lambda x: x.diff(1 << 40),
    "combinations": lambda x: torch.combinations(x, 1 << 40),
}


@pytest.mark.parametrize("message", INVALID)
def test_the_error_names_the_fault_and_the_call(message):
    with FakeMode(), pytest.raises((RuntimeError, IndexError), match=f"(?s){message}.*aten::"):
        INVALID[message]()


@pytest.mark.skipif(torch.__version__ >= "2.16", reason="NNPACK is gone")
def test_nnpack_needs_a_padding_for_each_dimension():
    with FakeMode(), pytest.raises(RuntimeError, match="padding must have 2 values"):
        aten._nnpack_spatial_convolution(empty(2, 3, 4, 4), empty(2, 3, 2, 2), None, [1], [1, 2])


@pytest.mark.parametrize("inside", [False, True])
@pytest.mark.parametrize("name", ENDLESS)
def test_no_call_makes_more_pieces_than_fit(name, inside):
    with FakeMode():
        x = empty(1 << 40)
    mode = FakeMode() if inside else contextlib.nullcontext()
    with mode, pytest.raises(UnsupportedOperatorError, match="above the limit"):
        ENDLESS[name](x)


@pytest.mark.parametrize(
    ("sizes", "call"),
    [
        ((3,), lambda out: torch.kron(empty(3).cfloat(), empty(4, 2), out=out)),
        ((4, 0, (1 << 63) - 2), lambda out: out.transpose_(1, 2)),
    ],
)
def test_a_failure_leaves_the_written_tensor_as_it_was(sizes, call):
    with FakeMode():
        out = empty(1).as_strided(sizes, [0] * len(sizes))
        before = repr(out)
        with pytest.raises(RuntimeError):
            call(out)
        assert repr(out) == before
