"""Answers the calls whose results get new symbols of a ShapeEnv, although no rule makes one.

PyTorch's tracers and Inductor look for a new symbol exactly where the ShapeEnv cannot place an
index, so these ask it, and not Faux's own solver, which could write the answer as a formula.
"""

import sys
from collections.abc import Callable
from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode

from fauxtensor._engine import PyTorchCalls, Refusal
from fauxtensor._torch_release import RELEASE

aten = torch.ops.aten
_CLAMPS_SLICES = RELEASE >= (2, 14)
Integer = int | torch.SymInt


def _is_unbacked(value: object) -> bool:
    return isinstance(value, torch.SymInt) and not value.node.has_hint()


def _holds(*conditions: bool | torch.SymBool) -> bool:
    from torch.fx.experimental.symbolic_shapes import guard_or_false

    return all(map(guard_or_false, conditions))


def _has_dim(x: Any, dim: int) -> bool:
    return type(x) is FakeTensor and x.layout == torch.strided and -x.dim() <= dim < x.dim()


def _reads_values(mode: FakeTensorMode) -> bool:
    env = mode.shape_env
    return env is not None and (env.allow_scalar_outputs or mode.allow_scalar_outputs)


def _new_count(mode: Any) -> torch.SymInt:
    count: torch.SymInt = mode.shape_env.create_unbacked_symint()
    torch._check(count >= 0)
    return count


def _item(calls: PyTorchCalls, mode: Any, x: Any) -> Any:
    if calls.copy(mode, x) is None or x.constant is not None:
        return None
    if not _reads_values(mode) or x.is_complex():
        return Refusal("the mode has no symbol for such a value")
    if _holds(x.numel() == 0):
        raise RuntimeError(f"item: a tensor of the sizes {list(x.shape)} has no element")
    if x.item_memo is not None:
        return x.item_memo
    kind = "bool" if x.dtype == torch.bool else "float" if x.is_floating_point() else "int"
    x.item_memo = value = getattr(mode.shape_env, f"create_unbacked_sym{kind}")()
    return value


def _checked_item(calls: PyTorchCalls, mode: Any, x: Any) -> Any:
    if type(x) is FakeTensor and _holds(x.numel() != 1):
        raise RuntimeError(f"item: a tensor of the sizes {list(x.shape)} is not one number")
    return _item(calls, mode, x)


def _position(index: Integer, length: Integer) -> Any:
    """Where an end of a slice lies, counted from the front. None if that is not known."""
    if _holds(index >= 0, index <= length):
        return index
    if _holds(index < 0, index >= -length):
        return index + length
    if _holds(index > length):
        return length
    if _holds(index < -length):
        return 0
    if _CLAMPS_SLICES and _holds(index >= 0):
        return torch.sym_min(index, length)
    return torch.sym_max(index + length, 0) if _CLAMPS_SLICES and _holds(index < 0) else None


def _slice(  # noqa: PLR0917 (the operator's arguments)
    calls: PyTorchCalls,
    mode: Any,
    x: Any,
    dim: int = 0,
    start: Integer | None = None,
    end: Integer | None = None,
    step: Integer = 1,
) -> Any:
    if not _has_dim(x, dim) or not any(map(_is_unbacked, (x.size(dim), start, end))):
        return None
    whole = calls.answer(mode, aten.slice.Tensor, (x, dim, None, None, step), {})
    if type(whole) is Refusal:
        return whole
    sizes = list(x.shape)
    length = sizes[dim]
    first = 0 if start is None else _position(start, length)
    is_open = end is None or (isinstance(end, int) and end == sys.maxsize)
    last = length if end is None or is_open else _position(end, length)
    if first is not None and last is not None and _holds(last >= first):
        sizes[dim] = (last - first + step - 1) // step
    elif first is not None and last is not None and _holds(first >= last):
        sizes[dim] = 0
    elif first is not None and last is not None and _CLAMPS_SLICES:
        sizes[dim] = (torch.sym_max(last - first, 0) + step - 1) // step
    else:
        sizes[dim] = _new_count(mode)
        torch._check(sizes[dim] <= length)
    offset = _new_count(mode) if first is None else x.storage_offset() + first * x.stride(dim)
    return calls.relaid(mode, whole, sizes, offset)


def _select(calls: PyTorchCalls, mode: Any, x: Any, dim: int, index: Integer) -> Any:
    if not _has_dim(x, dim) or not any(map(_is_unbacked, (x.size(dim), index))):
        return None
    if calls.copy(mode, x) is None:
        return None
    sizes, offset = list(x.shape), x.storage_offset()
    length, sizes[dim] = sizes[dim], 1
    row = calls.answer(mode, aten.select.int, (calls.relaid(mode, x, sizes, offset), dim, 0), {})
    if type(row) is Refusal:
        return row
    if _holds(index >= 0):
        offset += index * x.stride(dim)
    elif _holds(index < 0):
        offset += (index + length) * x.stride(dim)
    elif _reads_values(mode):
        offset = mode.shape_env.create_unbacked_symint()
    else:
        return Refusal("the mode has no symbol for such a value")
    return calls.relaid(mode, row, list(row.shape), offset)


def _by_parts(_calls: PyTorchCalls, _mode: Any, x: Any, *rest: Any, **keywords: Any) -> Any:
    sizes = x.shape if isinstance(x, torch.Tensor) else ()
    if any(map(_is_unbacked, (*sizes, *rest, *keywords.values()))):
        return Refusal("PyTorch splits it into calls that may make symbols")
    return None


# Each gives the results, a Refusal, or None for a call that the operator's rule is to answer.
ANSWERS: dict[object, Callable[..., Any]] = {
    aten._local_scalar_dense.default: _item,
    aten.slice.Tensor: _slice,
    aten.select.int: _select,
    aten.item.default: _checked_item,
    aten.narrow.default: _by_parts,
    aten.slice_copy.Tensor: _by_parts,
    aten.select_copy.int: _by_parts,
}
