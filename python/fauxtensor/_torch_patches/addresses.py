"""What data_ptr() gives for a fake tensor."""

import functools
from typing import NoReturn, Self

import torch

from fauxtensor import _engine


@functools.total_ordering
class Address:
    """It compares, hashes and does arithmetic as a pointer does.

    It is no int, so whatever would read through it gets an error, where it would crash.
    """

    def __init__(self, number: int) -> None:
        self._number = number

    def _refuse(self) -> NoReturn:
        _engine.refuse_data(f" (at the {self!r})")

    __index__ = __int__ = _refuse
    # What ctypes looks for.
    _as_parameter_ = property(_refuse)

    def __repr__(self) -> str:
        return f"fake address {self._number:#x}"

    def __format__(self, spec: str) -> str:
        return format(self._number, spec)

    def __hash__(self) -> int:
        return hash(self._number)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Address) and self._number == other._number

    def __lt__(self, other: "Address | int") -> bool:
        return self._number < (other._number if isinstance(other, Address) else other)

    def __add__(self, offset: int) -> Self:
        return type(self)(self._number + int(offset))

    __radd__ = __add__

    def __sub__(self, other: "Address | int") -> "Address | int":
        return self._number - other._number if isinstance(other, Address) else self + -other

    def __mod__(self, alignment: int) -> int:
        return self._number % alignment

    def __and__(self, mask: int) -> "Address | int":
        return type(self)(self._number & mask) if mask < 0 else self._number & mask


def address_of(storage: torch.UntypedStorage) -> Address | int:
    """Storages lie far apart and are aligned, and one with no bytes is at 0."""
    if _engine.in_engines_mode():
        # A fake kernel that asks would fail under torch.compile.
        _engine.refuse_data(" (in data_ptr)")
    return Address(storage._cdata << 64) if storage.nbytes() != 0 else 0
