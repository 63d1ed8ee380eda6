"""Derives an operator's fake kernel from experiments on its real one."""

from collections.abc import Sequence

import torch

from fauxtensor import _engine
from fauxtensor._audit.audit import name_of
from fauxtensor._core.operators import Operator, call_of


def derive(
    op: Operator,
    examples: Sequence[Sequence[object]],
    *,
    seconds: float = _engine.DERIVATION_SECONDS,
) -> _engine.Derivation:
    """Experiments on `op`'s real kernel, and gives its fake kernel as Python and C++ source.

    Each example is the list of a valid call's arguments, in the order of the schema. If no formula
    fits, or none is found within `seconds`, the result is not `ok`.
    """
    if not examples or any(
        isinstance(each, torch.Tensor | str) or not isinstance(each, Sequence) for each in examples
    ):
        raise TypeError("derive takes a list of examples, each of which is a list of arguments")
    try:
        name = name_of(op, tuple(examples[0]), {})
    except RuntimeError as error:
        raise ValueError(f"name one overload of {op}, since the example fits none") from error
    return _engine.derive(name, [call_of(name, each) for each in examples], seconds)
