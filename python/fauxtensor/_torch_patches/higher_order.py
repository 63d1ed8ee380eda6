"""Lets PyTorch's higher-order operators, which dispatch in Python, run on fake tensors.

Their dispatcher fails on keys that it does not know, and their kernels read values.
"""

import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

from fauxtensor import _engine
from fauxtensor._core.diversions import Function, When, divert
from fauxtensor._core.errors import DataDependentError
from fauxtensor._core.scopes import in_a_mode

_ON_FAKES = When.IN_FAKE_MODE | When.FAKE_ARGUMENT


@divert(When.IN_ANY_MODE | When.FAKE_ARGUMENT, "torch._ops:key_extractor")
def _keys_of(original: Function, tensors: object, key_mask: torch.DispatchKeySet) -> object:
    return original(tensors, key_mask - _engine.own_keys())


def _truth(condition: object) -> bool | None:
    try:
        return bool(condition)
    except DataDependentError:
        return None


def _forget(values: object) -> None:
    for value in tree_leaves(values):
        if _engine.is_fake_object(value):
            _engine.forget_values(value)


def _either(operator: str, one: Any, other: Any) -> Any:
    """What is known of a result that is `one` or `other`."""
    (first, structure), second = tree_flatten(one), tree_leaves(other)
    with in_a_mode():
        merged = _engine.either(operator, first, second)
    _forget(merged)
    return tree_unflatten(merged, structure)


@divert(_ON_FAKES, "torch._higher_order_ops.cond:cond_op_dense")
def _cond(
    original: Function, pred: object, true_fn: Function, false_fn: Function, operands: object
) -> object:
    if (truth := _truth(pred)) is not None:
        return original(truth, true_fn, false_fn, operands)
    ways = (functools.partial(original, way, true_fn, false_fn, operands) for way in (True, False))
    return _either("cond", *map(_engine.run_perhaps, ways))


class _UnknownConditionError(Exception):
    """Its arguments are what the loop carries at that point."""


@divert(_ON_FAKES, "torch._higher_order_ops.while_loop:while_loop_dense")
def _while_loop(  # noqa: PLR0917 (the original's arguments)
    original: Function,
    cond_fn: Function,
    body_fn: Function,
    carried_inputs: Sequence[object],
    additional_inputs: Sequence[object],
    stack_output: bool = False,
) -> object:
    def goes_on(*values: object) -> bool:
        truth = _truth(cond_fn(*values))
        if truth is None:
            raise _UnknownConditionError(*values[: len(carried_inputs)])
        return truth

    try:
        return original(goes_on, body_fn, carried_inputs, additional_inputs, stack_output)
    except _UnknownConditionError as unknown:
        carried = unknown.args
    if stack_output:
        raise DataDependentError(
            "the backward pass of while_loop needs its number of steps, which depends on values "
            "that a fake tensor does not have"
        )
    # If one more step changes no metadata, then no number of steps does.
    before = tuple(each.clone() if isinstance(each, torch.Tensor) else each for each in carried)
    _forget(before)
    after = _engine.run_perhaps(lambda: body_fn(*before, *additional_inputs))
    for old, new in zip(before, tree_leaves(after), strict=True):
        if isinstance(old, torch.Tensor) and old.shape != new.shape:
            raise DataDependentError(
                f"the number of steps of while_loop depends on values, which a fake tensor does "
                f"not have, and each step changes {old!r} to {new!r}"
            )
    return _either("while_loop", before, after)


@divert(
    _ON_FAKES,
    "torch._higher_order_ops.triton_kernel_wrap:triton_kernel_wrapper_mutation_dense",
)
def _launch_triton(_original: Function, **call: object) -> None:
    """A kernel changes no metadata, and may write to any of its tensors."""
    _forget(call["kwargs"])
