"""Inference on metadata alone: one call, or a graph that torch.export.save wrote."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from fauxtensor import _engine
from fauxtensor._core import diversions
from fauxtensor._core.operators import Overload

Gpu = _engine.DeviceProfile | str
Dims = Sequence[int | str | None] | int | str | torch.dtype
_HOPPER = _engine.DeviceProfile()


def _device_profile(cuda: Gpu) -> _engine.DeviceProfile:
    return _engine.DeviceProfile.named(cuda) if isinstance(cuda, str) else cuda


def infer(
    op: str | Overload,
    /,
    *args: Any,
    cuda: Gpu = _HOPPER,
    symbols: _engine.Symbols | None = None,
    **kwargs: Any,
) -> Any:
    """The results of one call, with a TensorInfo for each tensor, going in and coming out.

    `op` is an overload, or a name such as "aten::add.Tensor". `cuda` and `symbols` are as in
    FakeMode.
    """
    if not isinstance(op, str | Overload):
        raise TypeError(f"infer takes a name or an overload, such as aten.add.Tensor, not {op!r}")
    name = op if isinstance(op, str) else op.name()
    return _engine.infer(name, args, kwargs, _device_profile(cuda), symbols)


def _input_text(name: str, dims: Dims) -> str:
    if isinstance(dims, int | str | torch.dtype):
        return f"{name}={dims}"
    return f"{name}=[{', '.join('_' if dim is None else str(dim) for dim in dims)}]"


class Graph:
    """A graph from a .pt2 file. It reads no weights and no pickles."""

    __module__ = "fauxtensor"

    def __init__(self, graph: _engine.Graph) -> None:
        self._graph = graph

    @staticmethod
    def load(path: str | os.PathLike[str], model: str | None = None) -> "Graph":
        """`model` chooses among the graphs of a package. Custom operators must be defined."""
        return Graph(_engine.Graph(os.fsencode(path), model or ""))

    def propagate(
        self,
        inputs: Mapping[str, Dims] | None = None,
        *,
        device: torch.device | str | None = None,
        cuda: Gpu = _HOPPER,
        backward: bool = False,
        check: bool = False,
        profile: bool = False,
    ) -> _engine.Propagation:
        """Does what `faux infer` does, with its flags as arguments.

        An input takes its sizes, each a number, a name for its symbol or None, or a dtype, or the
        text of `--input`.
        """
        # Fake kernels that are written in Python may need them.
        diversions.install()
        texts = [_input_text(*item) for item in (inputs or {}).items()]
        place = None if device is None else torch.device(device)
        return self._graph.propagate(texts, place, _device_profile(cuda), backward, check, profile)
