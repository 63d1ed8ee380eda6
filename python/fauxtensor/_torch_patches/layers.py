"""Helps the modules of torch.nn whose Python code would leave what fake tensors support."""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch

from fauxtensor import _engine
from fauxtensor._core.diversions import Function, When, divert, while_modes_are_open
from fauxtensor._core.scopes import in_a_mode


@divert(When.ALWAYS, "torch.nn:RNNBase.flatten_parameters")
def _flatten_parameters(original: Function, rnn: torch.nn.RNNBase) -> None:
    weights: list[Any] = rnn._flat_weights
    if not any(map(_engine.is_fake_object, weights)):
        if not _engine.in_fake_mode():
            original(rnn)
    elif len(weights) == len(rnn._flat_weights_names) and all(
        _engine.is_fake_object(weight) and weight.dtype in torch.backends.cudnn.CUDNN_TENSOR_DTYPES
        for weight in weights
    ):
        cell = ("RNN_RELU", "RNN_TANH", "LSTM", "GRU").index(rnn.mode)
        sizes = (rnn.input_size, rnn.hidden_size, rnn.proj_size, rnn.num_layers)
        switches = (bool(rnn.bias), bool(rnn.bidirectional), bool(rnn.batch_first))
        with in_a_mode():
            _engine.flatten_rnn_weights(weights, cell, *sizes, *switches)


def _uses_nested_tensor(encoder: torch.nn.Module) -> object:
    if "use_nested_tensor" not in vars(encoder):
        raise AttributeError("use_nested_tensor")
    wanted = vars(encoder)["use_nested_tensor"]
    return wanted and (torch.compiler.is_compiling() or not _engine.in_fake_mode())


@while_modes_are_open
@contextlib.contextmanager
def _keep_batches_padded() -> Iterator[None]:
    """The padded way gives a result with the same metadata."""
    encoder: Any = torch.nn.TransformerEncoder
    encoder.use_nested_tensor = property(
        _uses_nested_tensor, lambda self, value: vars(self).update(use_nested_tensor=value)
    )
    try:
        yield
    finally:
        del encoder.use_nested_tensor
