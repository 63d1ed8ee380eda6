"""Takes what a model returns apart, into tensors and texts that can be compared."""

import dataclasses
import enum
import types
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch.utils import _pytree

Comparable = torch.Tensor | str
Path = tuple[str | int, ...]

_DEEPEST = 16
_PLAIN = (int, str, bytes, type(None), enum.Enum, torch.dtype, torch.device, torch.layout)
_EMPTY = (dict, list, tuple, torch.Size)
# Their attributes are code or a whole model, and not results.
_NO_RESULT = (type, types.FunctionType, types.MethodType, types.ModuleType, torch.nn.Module)


def _parts_of_tensor(tensor: Any) -> dict[str | int, object] | None:
    if tensor.is_nested:
        return dict(enumerate(tensor.unbind()))
    if tensor.is_quantized:
        return {"values": tensor.dequantize()}
    if hasattr(tensor, "__tensor_flatten__"):
        return {name: getattr(tensor, name) for name in tensor.__tensor_flatten__()[0]}
    return None


def _parts_of(value: Any) -> Mapping[Any, object] | None:
    if isinstance(value, Mapping):
        return {key if isinstance(key, str) else repr(key): item for key, item in value.items()}
    if isinstance(value, list | tuple):
        return dict(enumerate(value))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    if not _pytree.tree_is_leaf(value):
        return dict(enumerate(_pytree.tree_leaves(value)))
    if isinstance(value, _NO_RESULT):
        return None
    # A distribution computes some attributes when they are first read.
    lazy = torch.distributions.utils.lazy_property
    parts = getattr(value, "__dict__", None)
    return parts and {
        name: part
        for name, part in parts.items()
        if not isinstance(getattr(type(value), name, None), lazy)
    }


def _leaves(value: Any, path: Path, above: set[int]) -> Iterator[tuple[Path, Comparable | None]]:
    """None stands for what cannot be compared."""
    if isinstance(value, _PLAIN):
        yield path, repr(value)
        return
    if isinstance(value, float | complex):
        wide = torch.complex64 if isinstance(value, complex) else torch.float32
        yield path, torch.tensor(value, dtype=wide, device="cpu")
        return
    if type(value).__module__ == "numpy" and value.dtype.kind in "biufc":
        yield path, torch.tensor(value, device="cpu")
        return
    is_tensor = isinstance(value, torch.Tensor)
    parts = _parts_of_tensor(value) if is_tensor else _parts_of(value)
    if parts is None or len(path) > _DEEPEST or (not parts and type(value) not in _EMPTY):
        yield path, value if is_tensor and parts is None else None
    elif id(value) not in above:
        for key, part in parts.items():
            yield from _leaves(part, (*path, key), above | {id(value)})


class Outputs:
    """Puts the candidate's results in the order of the reference's, where they have its keys."""

    def __init__(self, unchecked: list[str]) -> None:
        self._unchecked = unchecked
        self._order: list[Path] = []

    def of(self, value: object, is_reference: bool) -> list[Comparable]:
        found = dict(_leaves(value, (), set()))
        for path in [path for path, leaf in found.items() if leaf is None]:
            place = "".join(f"[{key!r}]" for key in path)
            if (reason := f"the result{place} cannot be compared") not in self._unchecked:
                self._unchecked.append(reason)
        leaves = {path: leaf for path, leaf in found.items() if leaf is not None}
        if is_reference:
            self._order = list(leaves)
            return list(leaves.values())
        if leaves.keys() == set(self._order):
            return [leaves[path] for path in self._order] if leaves or not found else [_NOTHING]
        both_have_keys = _has_keys(self._order) and _has_keys(list(leaves))
        other_keys = [f"the keys {list(leaves)}"] if both_have_keys else []
        return [*leaves.values(), *other_keys]


# The reference has no such result, so the check fails.
_NOTHING = "no result that can be compared"


def _has_keys(paths: list[Path]) -> bool:
    return any(isinstance(key, str) for path in paths for key in path)
