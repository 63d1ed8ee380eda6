"""Inference on metadata alone: one call, or a graph that torch.export.save wrote."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from fauxtensor import _engine
from fauxtensor._core import diversions
from fauxtensor._core.operators import Overload

Gpu = _engine.DeviceProfile | str
Size = int | torch.SymInt
Dims = Sequence[Size | str | None] | Size | str | torch.dtype | _engine.TensorInfo
_Given = tuple[str, dict[int, torch.SymInt], Sequence[Size] | None]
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


def _given(name: str, dims: Dims) -> _Given:
    """The text of `--input`, and what it cannot say: the caller's own symbols, and the strides."""
    if isinstance(dims, int | str | torch.dtype):
        return f"{name}={dims}", {}, None
    if isinstance(dims, torch.SymInt):
        return f"{name}=0", {0: dims}, None
    if isinstance(dims, _engine.TensorInfo):
        if str(dims.offset) != "0" or dims.requires_grad or dims.conj or dims.neg:
            raise ValueError(f"the input {name} takes only sizes, strides and a dtype from {dims}")
        text, own, _ = _given(name, dims.sizes)
        return text.replace("=[", f"={dims.dtype}[", 1), own, dims.strides
    own = {dim: size for dim, size in enumerate(dims) if isinstance(size, torch.SymInt)}
    texts = ["_" if size is None or dim in own else str(size) for dim, size in enumerate(dims)]
    return f"{name}=[{', '.join(texts)}]", own, None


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

        An input takes its sizes, each a number, a name for its symbol, one of the caller's own
        symbols or None. It also takes a dtype, the text of `--input`, or a TensorInfo, which gives
        the sizes, the strides and the dtype.
        """
        # Fake kernels that are written in Python may need them.
        diversions.install()
        given = [_given(*item) for item in (inputs or {}).items()]
        place = None if device is None else torch.device(device)
        for name, info in (inputs or {}).items():
            kind = info.device.type if isinstance(info, _engine.TensorInfo) else "cpu"
            if kind not in ("cpu", getattr(place, "type", None)):
                raise ValueError(f"the input {name} is on {kind}; pass device={kind!r} too")
        return self._graph.propagate(given, place, _device_profile(cuda), backward, check, profile)
