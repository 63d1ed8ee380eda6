"""Checks decompositions against the operators that they replace."""

from collections.abc import Callable, Mapping
from typing import Any

import torch

from fauxtensor import _engine
from fauxtensor._core.modes import CheckingMode
from fauxtensor._core.operators import overloads_of

Table = Mapping[Any, Callable[..., object]]


def by_overload(table: Mapping[Any, Any]) -> dict[str, Any]:
    return {
        overload.name(): value
        for op, value in table.items()
        if not isinstance(op, torch._ops.HigherOrderOperator)
        for overload in overloads_of(op)
    }


class DecompositionMode(CheckingMode[_engine.DecompositionChecker]):
    """Checks each call's decomposition in metadata, values and gradients.

    `table` maps operators to functions, and is PyTorch's own by default. Calls return the real
    results. Unless `keep_going` is set, the first finding raises MismatchError. `recurse` also
    checks the calls that a decomposition makes. `tolerances` maps operators to (rtol, atol).
    """

    def __init__(
        self,
        table: Table | None = None,
        *,
        keep_going: bool = False,
        recurse: bool = False,
        check_strides: bool = True,
        check_aliasing: bool = True,
        check_gradients: bool = True,
        tolerances: Mapping[Any, tuple[float, float]] | None = None,
    ) -> None:
        self._table = by_overload(torch._decomp.decomposition_table if table is None else table)
        self._tolerances = by_overload(tolerances or {})
        self._switches = (keep_going, recurse, check_strides, check_aliasing, check_gradients)

    def _new_checker(self) -> _engine.DecompositionChecker:
        return _engine.DecompositionChecker(self._table, self._tolerances, *self._switches)

    @property
    def missing(self) -> list[str]:
        """The operators that were called and have no decomposition."""
        return [] if self._checker is None else self._checker.missing()
