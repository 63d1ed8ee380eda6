"""Operators whose lengths are known values, beside the real kernels."""

import contextlib

import pytest
import torch
from torch import nn
from torch.nn.utils import rnn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from fauxtensor import CrossRefMode, DataDependentError, FakeMode, is_fake

F = nn.functional


def describe(tensor):
    values = tensor.tolist() if tensor.dtype == torch.long else None
    node = type(tensor.grad_fn).__name__ if tensor.dim() > 0 else None
    return tensor.shape, tensor.stride(), tensor.storage_offset(), tensor.dtype, node, values


def check(program):
    """The CPU's layouts and integers are the real ones, and fake CUDA has their sizes."""
    real = [describe(each) for each in tree_leaves(program("cpu"))]
    with FakeMode():
        assert [describe(each) for each in tree_leaves(program("cpu"))] == real
        on_gpu = tree_leaves(program("cuda"))
        assert all(map(is_fake, on_gpu))
        assert [each.shape for each in on_gpu] == [each[0] for each in real]


class Operators(TorchDispatchMode):
    def __init__(self):
        self.names = set()

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        self.names.add(str(func))
        return func(*args, **(kwargs or {}))


@pytest.mark.parametrize("batch_first", [False, True])
@pytest.mark.parametrize("lengths", [[2, 5, 4, 2], [5, 5, 5, 5], [1, 1, 3, 1]])
@pytest.mark.parametrize(
    "make",
    [
        nn.GRU,
        nn.RNN,
        lambda *sizes, **options: nn.RNN(*sizes, nonlinearity="relu", **options),
        lambda *sizes, **options: nn.LSTM(*sizes, 2, bidirectional=True, **options),
    ],
)
def test_rnns_train_on_packed_sequences(make, lengths, batch_first):
    def program(device):
        layer = make(3, 6, device=device)
        x = torch.randn((4, 5, 3) if batch_first else (5, 4, 3), device=device, requires_grad=True)
        packed = rnn.pack_padded_sequence(x, lengths, batch_first, enforce_sorted=False)
        output, state = layer(packed)
        padded = rnn.pad_packed_sequence(output, batch_first, total_length=7)
        gradients = torch.autograd.grad(padded[0].sum(), [x, *layer.parameters()])
        return tuple(packed), padded, state, gradients

    check(program)


@pytest.mark.parametrize("context", [contextlib.nullcontext, torch.inference_mode])
def test_packing_keeps_known_values(context):
    def program(device):
        with context():
            sequences = [torch.arange(2 * n, device=device).view(n, 2) for n in (2, 4, 1)]
            packed = rnn.pack_sequence(sequences, enforce_sorted=False)
            output = nn.GRU(2, 3, device=device)(packed.float())[0]
            return packed.data, rnn.pad_packed_sequence(packed, padding_value=-1), output.data

    check(program)


def test_fake_cuda_hands_a_packed_sequence_to_cudnn():
    with FakeMode(), Operators() as seen:
        packed = rnn.pack_padded_sequence(torch.randn(3, 2, 4, device="cuda"), [3, 1])
        nn.LSTM(4, 4, device="cuda")(packed)[0].data.sum().backward()
    assert {"aten._cudnn_rnn.default", "aten._cudnn_rnn_backward.default"} <= seen.names


@pytest.mark.parametrize("lengths", [[1, 3], [3, 0], [3], []])
def test_wrong_lengths_are_refused(lengths):
    for mode in contextlib.nullcontext(), FakeMode():
        with mode, pytest.raises(RuntimeError, match="engths"):
            rnn.pack_padded_sequence(torch.ones(3, 2), lengths)


def test_unknown_lengths_raise():
    with FakeMode():
        lengths = torch.randint(1, 3, (2,))
        with pytest.raises(DataDependentError):
            rnn.pack_padded_sequence(torch.ones(3, 2), lengths)
        with pytest.raises(DataDependentError):
            F.ctc_loss(torch.randn(6, 2, 4), torch.ones(2, 3).long(), lengths, lengths)


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64])
@pytest.mark.parametrize("reduction", ["mean", "none"])
@pytest.mark.parametrize("targets", [[1, 3, 2], [[1, 3], [2, 0]]])
def test_ctc_takes_tensors_of_lengths(dtype, reduction, targets):
    def program(device):
        x = torch.randn(6, 2, 4, device=device, requires_grad=True)
        integers = [torch.tensor(v, dtype=dtype, device=device) for v in (targets, [6, 5], [2, 1])]
        loss = F.ctc_loss(x.log_softmax(-1), *integers, reduction=reduction)
        alpha = torch.ops.aten._ctc_loss.Tensor(x.detach(), *integers)
        return loss.detach(), alpha, torch.autograd.grad(loss.sum(), x)

    check(program)


@pytest.mark.parametrize(
    ("steps", "length", "cudnn"), [(6, 3, True), (2, 3, False), (300, 256, False)]
)
def test_the_lengths_choose_cudnn_for_ctc(steps, length, cudnn):
    with FakeMode(), torch.device("cuda"), Operators() as seen:
        integers = [
            torch.tensor(each, dtype=torch.int32) for each in ([1] * length, [steps], [length])
        ]
        F.ctc_loss(torch.randn(steps, 1, 4), *integers)
    assert ("aten._cudnn_ctc_loss.Tensor" in seen.names) == cudnn


@pytest.mark.parametrize("indices", [[1, 4], [5, 2, 9], [-2], 3])
def test_tensor_split_takes_a_tensor(indices):
    check(
        lambda device: (
            torch.arange(14, device=device).view(2, 7).tensor_split(torch.tensor(indices), 1)
        )
    )


@pytest.mark.parametrize("sizes", [(4, 5), (4, 5, 3)])
def test_cross_entropy_smooths_weighted_labels(sizes):
    def program(device):
        x = torch.randn(sizes, device=device, requires_grad=True)
        labels = torch.randint(5, (4, *sizes[2:]), device=device)
        loss = F.cross_entropy(x, labels, torch.rand(5, device=device), label_smoothing=0.5)
        return loss, torch.autograd.grad(loss, x)

    check(program)
    with FakeMode(), pytest.raises(DataDependentError):
        torch.randn(3).nonzero()


def test_crossref_passes_packed_sequences_on():
    with CrossRefMode() as checked:
        packed = rnn.pack_padded_sequence(torch.randn(3, 2, 4), [3, 1])
        padded, lengths = rnn.pad_packed_sequence(nn.GRU(4, 4)(packed)[0])
    assert (is_fake(padded), lengths.tolist()) == (False, [3, 1])
    assert checked.report.checked > 5
