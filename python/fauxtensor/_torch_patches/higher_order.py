"""Lets PyTorch's higher-order operators, which dispatch in Python, run on fake tensors.

Their dispatcher fails on keys that it does not know, and their kernels read values.
"""

import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

from fauxtensor import _engine
from fauxtensor._core.assuming import assuming_mode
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


def _at_offset_0(value: Any) -> Any:
    is_strided = isinstance(value, torch.Tensor) and value.layout == torch.strided
    return value.as_strided(value.shape, value.stride(), 0) if is_strided else value


def _either(operator: str, one: Any, other: Any, widens: bool = True) -> Any:
    """What is known of a result that is `one` or `other`. What differs `widens` to new symbols."""
    (first, structure), second = tree_flatten(one), tree_leaves(other)
    with in_a_mode():
        try:
            merged = _engine.either(operator, first, second, widens)
        except DataDependentError:
            if (mode := assuming_mode()) is None:
                raise
            first, second = (list(map(_at_offset_0, each)) for each in (first, second))
            merged = _engine.either(operator, first, second, widens)
            mode.note(f"a result of {operator} may have several offsets; 0 was assumed")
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


@divert(_ON_FAKES, "torch._higher_order_ops.cond:CondAutogradOp.backward")
def _cond_backward(original: Function, ctx: Any, *gradients: Any) -> object:
    """It traces both branches with PyTorch's own fake tensors, which cannot hold Faux's symbols."""
    sizes = (
        size for each in (*ctx.saved_tensors, *gradients) if each is not None for size in each.shape
    )
    if any(isinstance(getattr(size, "node", None), _engine.SymbolicNode) for size in sizes):
        raise DataDependentError("the backward pass of cond cannot run on Faux's symbols")
    return original(ctx, *gradients)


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
    return _after_any_steps(lambda values: body_fn(*values, *additional_inputs), carried)


def _after_any_steps(step: Function, carried: Sequence[Any]) -> object:
    """If one more step changes no metadata, then no number of steps does."""

    def once(values: Sequence[Any]) -> tuple[Any, ...]:
        copies = tuple(each.clone() if isinstance(each, torch.Tensor) else each for each in values)
        _forget(copies)
        after = tuple(tree_leaves(_engine.run_perhaps(lambda: step(copies))))
        for old, new in zip(copies, after, strict=True):
            if isinstance(old, torch.Tensor) and str(old.shape) != str(new.shape):
                raise DataDependentError(
                    f"the number of steps of while_loop depends on values, which a fake tensor "
                    f"does not have, and each step changes {old!r} to {new!r}"
                )
        return after

    first = once(carried)
    with in_a_mode():
        has_symbols = _engine.has_symbols()
    try:
        return _either("while_loop", tuple(carried), first, widens=False)
    except DataDependentError:
        if not has_symbols:
            raise
    # A later step may take a carried number anywhere, whatever the first did with it.
    numbers = [_any_number(each) for each in carried]
    second = once(numbers)
    third = once(
        [old if _is_number(old) else new for old, new in zip(numbers, second, strict=True)]
    )
    before, after = ([each for each in done if not _is_number(each)] for done in (second, third))
    _either("while_loop", before, after, widens=False)
    merged = _either("while_loop", tuple(numbers), second)
    return tuple(old if _is_number(old) else new for old, new in zip(numbers, merged, strict=True))


def _is_number(value: object) -> bool:
    return isinstance(value, int | torch.SymInt)


def _any_number(value: Any) -> Any:
    if not _is_number(value):
        return value
    with in_a_mode():
        return torch.empty((), dtype=torch.long).item()


@divert(
    _ON_FAKES,
    "torch._higher_order_ops.triton_kernel_wrap:triton_kernel_wrapper_mutation_dense",
)
def _launch_triton(original: Function, **call: object) -> None:
    """A kernel changes no metadata, and may write to any of its tensors. A dry run checks it."""
    if assuming_mode() is None:
        _forget(call["kwargs"])
    else:
        original(**call)
