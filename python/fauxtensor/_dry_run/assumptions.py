"""What a dry run assumes where a program needs an unknown value.

Most assumptions are made where the value arises, and known values then carry them on. So the
counts that a router derives from its choices agree with each other.
"""

import collections
import contextlib
import math
import operator
import os
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch

from fauxtensor import _engine
from fauxtensor._core.errors import DataDependentError
from fauxtensor._core.scopes import suspend
from fauxtensor._torch_patches.storages import MOST_DATA_BYTES

Number = bool | int | float

_COMPARISONS = {
    f"aten::{name}": getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")
}
# Tests that an unusual value would fail.
_VERDICTS = {"aten::any": False, "aten::all": True, "aten::isnan": False, "aten::isinf": False}
_READS = {"aten::equal": False, "aten::allclose": False}
_CHOICES = {f"aten::{name}" for name in ("argmax", "argmin", "topk", "multinomial", "max", "min")}
_COUNTS = {"aten::bincount", "aten::histc"}
# By the value of one operand that decides the result alone.
_LOGIC = {
    f"aten::{kind}_{name}{form}": decisive
    for name, decisive in (("or", True), ("and", False))
    for kind in ("bitwise", "logical")
    for form in ("", "_")
}
# A slice such as data[i : i + n] must keep its length when `i` is assumed.
_OFFSETS = {"aten::add": operator.add, "aten::mul": operator.mul}
_OTHERS = [
    "aten::sort",
    "aten::isin",
    "aten::where",
    "aten::_local_scalar_dense",
    "aten::from_file",
]
_SUMS = {"aten::sum", "aten::count_nonzero"}
_MAXIMA = {"aten::max", "aten::amax"}
WATCHED = {
    **dict.fromkeys([*_SUMS, "aten::amax"], _engine.Calls.on_integers),
    **dict.fromkeys(_OFFSETS, _engine.Calls.on_one_integer),
    **dict.fromkeys(
        [*_LOGIC, *_COMPARISONS, *_VERDICTS, *_READS, *_CHOICES, *_COUNTS, *_OTHERS],
        _engine.Calls.all,
    ),
}

# Larger tensors have no known values.
_MOST_ASSUMED_ITEMS = 1 << 20
# Enough for a flag for each sequence of a batch. Larger masks are not worth computing.
_MOST_FLAGS = 1 << 12
_MOST_ASSUMPTIONS_OF_A_LINE = 100_000
# Programs use such numbers for infinity.
_HUGE = 1e9


def is_minor(note: str) -> bool:
    """Such a value is mostly printed, and sets no size."""
    return note.endswith("an unknown value is assumed to be 1.0")


def _is_integer(tensor: torch.Tensor) -> bool:
    return not (tensor.is_floating_point() or tensor.is_complex())


def _is_alarm(op: str, arguments: Sequence[Any]) -> bool:
    """LibTorch's isinf compares with infinity."""
    is_infinite = op == "aten::eq" and isinstance(arguments[1], float) and math.isinf(arguments[1])
    return op in {"aten::isnan", "aten::isinf"} or is_infinite


def _default_for(tensor: torch.Tensor) -> Number:
    if tensor.dtype == torch.bool:
        return False
    return 1 if _is_integer(tensor) else 1.0


def _known_items(operand: Any) -> list[Any] | None:
    if not isinstance(operand, torch.Tensor):
        return None if operand is None else [operand]
    if not _engine.is_fake(operand):
        with suspend():
            return list(operand.flatten().tolist())
    items: list[Any] | None = _engine.read_values(operand.flatten(), torch.Tensor.tolist)
    return items


def _read_file(path: bytes, result: torch.Tensor) -> None:
    """A decoder takes its input so."""
    if (
        0 < result.nbytes <= MOST_DATA_BYTES
        and result.is_cpu
        and os.path.isfile(path)
        and os.path.getsize(path) >= result.nbytes
    ):
        with suspend():
            real = torch.from_file(
                os.fsdecode(path), size=result.numel(), dtype=result.dtype
            ).clone()
        result.copy_(real)


def _dimension(op: str, arguments: Sequence[Any]) -> int | None:
    if op == "aten::multinomial":
        return -1
    # The one overload of sort has `stable` before it.
    found = [each for each in arguments[2 if op == "aten::topk" else 1 :] if type(each) is int]
    return found[0] if found else None


class Assumptions:
    """python/bindings/dry_run/dry_runs.cc calls `read`, `fill` and `size`."""

    def __init__(self, overrides: Mapping[str, Number], note: Callable[[str], None]) -> None:
        self._overrides, self._note = dict(overrides), note
        self.unused = set(overrides)
        self._taken: collections.Counter[str] = collections.Counter()
        self._thread = threading.local()
        self.doubts: list[str] = []
        # The unknown results of checks for bad data, and the largest of unknown integers.
        self._alarms = weakref.WeakSet[torch.UntypedStorage]()
        self._maxima = weakref.WeakSet[torch.UntypedStorage]()

    def _override(self) -> Number | None:
        line = _engine.source_line()
        for place, value in self._overrides.items():
            if line == place or line.endswith(f"/{place}"):
                self.unused.discard(place)
                return value
        return None

    def _take(self, what: str, default: Number) -> Number:
        chosen = self._override()
        value = default if chosen is None else type(default)(chosen)
        self._note(f"{what} is assumed to be {value}")
        self._taken[line := _engine.source_line()] += 1
        if self._taken[line] > _MOST_ASSUMPTIONS_OF_A_LINE:
            raise DataDependentError(
                f"{line}: {what} was assumed to be {value} over {_MOST_ASSUMPTIONS_OF_A_LINE:,} "
                f"times, so it seems to keep a loop going. Give it another value with `assume`"
            )
        return value

    def read(self, op: str, arguments: Sequence[Any]) -> Number:
        if op in _READS:
            return self._take(f"the result of {op}", _READS[op])
        return self._value_of(arguments[0])

    @contextlib.contextmanager
    def without_guesses(self) -> Iterator[None]:
        before, self._thread.refuses = getattr(self._thread, "refuses", False), True
        try:
            yield
        finally:
            self._thread.refuses = before

    def _value_of(self, tensor: torch.Tensor) -> Number:
        if getattr(self._thread, "refuses", False):
            raise DataDependentError(f"the values of {_engine.describe(tensor)} are unknown")
        is_maximum = self._maxima and tensor.untyped_storage() in self._maxima
        if is_maximum and self._override() is None and not self.doubts:
            line = _engine.source_line()
            self.doubts.append(
                f"{line} reads the largest of unknown integers, which nothing bounds and which "
                f"may set a size (assume {line}=N)"
            )
        return self._take("an unknown value", _default_for(tensor))

    def values_of(self, tensor: torch.Tensor) -> torch.Tensor:
        """A real tensor for one that is read as a whole."""
        value = self._value_of(tensor)
        with suspend():
            return torch.full(tensor.shape, value, dtype=tensor.dtype, device="cpu")

    def size(self, op: str, least: int, most: int | None, input_length: int) -> int:
        """The worst case. With no bound, the result is as long as the input."""
        size = most if most is not None else least if op in _COUNTS else input_length
        if (chosen := self._override()) is not None:
            size = int(chosen) if most is None else min(int(chosen), most)
            self._note(f"the length of the result of {op} is assumed to be up to {chosen}")
        else:
            self._note(f"the result of {op} is assumed to be as long as it can be")
        return max(size, least)

    def fill(self, op: str, arguments: Sequence[Any], results: Sequence[torch.Tensor]) -> None:
        result = results[-1]
        if op == "aten::from_file":
            _read_file(arguments[0], result)
            return
        if _is_alarm(op, arguments):
            self._alarms.add(result.untyped_storage())
        elif op in _MAXIMA and _is_integer(results[0]) and results[0].dtype != torch.bool:
            self._maxima.add(results[0].untyped_storage())
        if not 0 < result.numel() <= _MOST_ASSUMED_ITEMS or result.is_meta:
            return
        with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch(), torch.no_grad():
            if op in _COUNTS:
                self._spread_counts(op, arguments[0], result)
            elif op in _SUMS:
                self._count_flags(arguments[0], result)
            elif op in _OFFSETS:
                self._follow_offset(op, arguments, result)
            elif (op in _VERDICTS or op in _COMPARISONS) and result.numel() == 1:
                if result.dtype == torch.bool:
                    result.fill_(self._take(f"the result of {op}", self._verdict(op, arguments)))
            elif op not in _CHOICES and op != "aten::sort":
                if result.numel() <= _MOST_FLAGS:
                    self._decide_flags(op, arguments, result)
            elif len(results) == 2 or op not in {"aten::max", "aten::min"}:
                self._spread_indices(op, arguments, result)

    def _verdict(self, op: str, arguments: Sequence[Any]) -> bool:
        if op in _VERDICTS:
            return _VERDICTS[op]
        sides = ((_known_items(each) or [_default_for(each)])[0] for each in arguments[:2])
        return bool(_COMPARISONS[op](*sides))

    def _follow_offset(self, op: str, arguments: Sequence[Any], result: torch.Tensor) -> None:
        if result.dim() > 0 or result.is_floating_point() or result.is_complex():
            return
        first, second = (
            (_known_items(each) or [self._value_of(each)])[0] for each in arguments[:2]
        )
        alpha = arguments[2] if len(arguments) > 2 and type(arguments[2]) is int else 1
        value, limits = _OFFSETS[op](first, alpha * second), torch.iinfo(result.dtype)
        if limits.min <= value <= limits.max:
            result.fill_(value)

    def _decide_flags(self, op: str, arguments: Sequence[Any], result: torch.Tensor) -> None:
        """Generation keeps a flag for each sequence, and must still see that it is at its limit."""
        if op == "aten::isin":
            result.fill_(self._take("whether unknown values are in a set", False))
        elif op == "aten::where" and len(arguments) == 3:
            if len(conditions := set(_known_items(arguments[0]) or ())) == 1:
                result.copy_(arguments[1 if conditions.pop() else 2])
        elif op in _LOGIC and (result.dtype == torch.bool or not _LOGIC[op]):
            for items in filter(None, map(_known_items, arguments[:2])):
                if all(bool(item) == _LOGIC[op] for item in items):
                    result.fill_(_LOGIC[op])
        elif op in _COMPARISONS and result.dtype == torch.bool:
            limits = set(_known_items(arguments[1]) or ())
            if len(limits) == 1 and abs(limit := limits.pop()) >= _HUGE:
                self._note("unknown values are assumed to be far from infinite")
                result.fill_(_COMPARISONS[op](0, limit))

    def _count_flags(self, flags: torch.Tensor, result: torch.Tensor) -> None:
        """A count may set a size, so it takes the worst case, as the length of `nonzero` does."""
        if flags.untyped_storage() in self._alarms:
            result.fill_(self._take("the number of NaNs or infinities", 0))
        else:
            result.fill_(self._take("a count of unknown flags", flags.numel() // result.numel()))

    def _spread_counts(self, op: str, items: torch.Tensor, counts: torch.Tensor) -> None:
        self._note(f"the items that {op} counts are assumed to spread evenly")
        share, rest = divmod(items.numel(), counts.numel())
        counts.copy_((torch.arange(counts.numel(), device="cpu") < rest) + share)

    def _spread_indices(self, op: str, arguments: Sequence[Any], indices: torch.Tensor) -> None:
        source, dim = arguments[0], _dimension(op, arguments)
        count = source.numel() if dim is None or source.dim() == 0 else source.shape[dim]
        if (chosen := self._override()) is not None:
            self._note(f"the indices that {op} chooses are assumed to be {int(chosen)}")
            indices.fill_(int(chosen))
            return
        self._note(f"the indices that {op} chooses are assumed to spread evenly")
        rows = indices if dim is None or indices.dim() < source.dim() else indices.movedim(dim, -1)
        order = torch.arange(indices.numel(), device="cpu").view(rows.shape)
        if op == "aten::sort" and indices.dim() > 0:
            # The first few of each row must differ too, since routers take those.
            order = order + order // count
        # Special tokens, such as the end of a text, lie at either end of a vocabulary.
        rows.copy_((order + int(0.618 * count)) % count)
