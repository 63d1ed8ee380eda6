"""Runs a call by PyTorch's rules as well as by Faux's, and notes where they differ."""

import contextlib
import dataclasses
import functools
import itertools
import logging
import threading
from collections.abc import Iterator
from typing import Any

import torch
from torch._subclasses import fake_tensor
from torch.utils import _pytree

from fauxtensor import _engine
from fauxtensor._compilers import pytorch_calls
from fauxtensor._compilers.pytorch_calls import Arguments, Keywords, Mode
from fauxtensor._engine import Refusal


@dataclasses.dataclass
class Difference:
    """One operator's disagreement in one field, with the first call that showed it."""

    op: str
    field: str
    call: str
    faux: str
    pytorch: str
    count: int = 1

    def __str__(self) -> str:
        return (
            f"{self.op}: {self.field}: {self.faux} by Faux and {self.pytorch} by PyTorch "
            f"({self.count} calls), in {self.call}"
        )


def describe(value: object) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(describe, value))}]"
    if not isinstance(value, torch.Tensor):
        return repr(value)
    text = f"{str(value.dtype).removeprefix('torch.')}{list(value.shape)}"
    layout = f"strides={list(value.stride())}" if value.layout == torch.strided else value.layout
    return f"{text}{{{layout}, device={value.device}}}"


def _example(size: object) -> object:
    if not isinstance(size, torch.SymInt | torch.SymFloat | torch.SymBool):
        return size
    return size.node.hint if size.node.has_hint() else size.node.expr.expand()


def _agree(unknowns: set[object], own: Any, their: Any) -> bool:
    """The engines may write one size in two ways, so they must agree at the example's sizes.

    `unknowns` are the symbols that PyTorch has just made for sizes that depend on values.
    """
    is_unknown = hasattr(own, "node") and hasattr(their, "node") and not own.node.has_hint()
    if is_unknown and not unknowns.isdisjoint(their.node.expr.free_symbols):
        return True
    return bool(_example(own) == _example(their))


def _bases(result: torch.Tensor, inputs: list[Any]) -> list[int]:
    return [
        index
        for index, given in enumerate(inputs)
        if isinstance(given, torch.Tensor) and torch._C._is_alias_of(given, result)  # type: ignore[attr-defined]
    ]


def _first_difference(
    own: Any, their: Any, inputs: list[Any], copies: list[Any], unknowns: set[object]
) -> tuple[str, object, object] | None:
    agree = functools.partial(_agree, unknowns)
    if isinstance(own, torch.Tensor) != isinstance(their, torch.Tensor):
        return "kind", describe(own), describe(their)
    if not isinstance(own, torch.Tensor):
        return None if agree(own, their) else ("value", own, their)
    for found in _engine.differences_of_fakes(own, their, agree, False):
        return found
    bases = _bases(own, inputs), _bases(their, copies)
    return None if bases[0] == bases[1] else ("aliasing", *bases)


@contextlib.contextmanager
def _leaving_no_trace(mode: Mode) -> Iterator[None]:
    # PyTorch logs a traceback for each call that it refuses.
    log = logging.getLogger(fake_tensor.__name__)
    with contextlib.ExitStack() as stack:
        stack.callback(setattr, log, "disabled", log.disabled)
        log.disabled = True
        if mode.shape_env is not None:
            stack.enter_context(mode.shape_env.suppress_guards())
            stack.enter_context(mode.shape_env.ignore_fresh_unbacked_symbols())
        yield


class _Thread(threading.local):
    asks_pytorch = False


class CrossChecker(pytorch_calls.Router):
    """Faux's answer is the one that the caller gets."""

    def __init__(self, cuda: Any) -> None:
        super().__init__(cuda)
        self._thread = _Thread()
        self.differences: dict[tuple[str, str], Difference] = {}

    def dispatch(self, mode: Mode, op: Any, types: Any, args: Arguments, kwargs: Keywords) -> Any:
        answer = self.leave_to_pytorch if self._thread.asks_pytorch else super().dispatch
        return answer(mode, op, types, args, kwargs)

    def ask(self, mode: Mode, op: Any, args: Arguments, kwargs: Keywords) -> Any:
        # Either engine may change the layout of an input.
        flat, structure = _pytree.tree_flatten((args, kwargs))
        copies = [self._copy_of(mode, each) for each in flat]
        call = _pytree.tree_unflatten([self._copy_of(mode, each) for each in flat], structure)
        their_call = _pytree.tree_unflatten(copies, structure)
        try:
            ours = super().ask(mode, op, args, kwargs)
        except Exception as error:
            if not isinstance(self._ask_pytorch(mode, op, *their_call), Exception):
                self._note(op, call, "error", _summary(error), "a result")
            raise
        if type(ours) is Refusal:
            return ours
        symbols = {} if mode.shape_env is None else mode.shape_env.var_to_range
        count = len(symbols)
        theirs = self._ask_pytorch(mode, op, *their_call)
        unknowns: set[object] = set(itertools.islice(symbols, count, None))
        if isinstance(theirs, Exception):
            self._note(op, call, "error", "a result", _summary(theirs))
            return ours
        own_results, their_results = _pytree.tree_leaves(ours), _pytree.tree_leaves(theirs)
        if len(own_results) != len(their_results):
            self._note(op, call, "outputs", len(own_results), len(their_results))
            return ours
        for index, (own, their) in enumerate(zip(own_results, their_results, strict=True)):
            place = f" of result {index}" if len(own_results) > 1 else ""
            if found := _first_difference(own, their, flat, copies, unknowns):
                self._note(op, call, found[0] + place, *found[1:])
        return ours

    def _copy_of(self, mode: Mode, value: object) -> object:
        copy = self.copy(mode, value)
        return value if copy is None else copy

    def _ask_pytorch(self, mode: Mode, op: Any, args: Arguments, kwargs: Keywords) -> Any:
        self._thread.asks_pytorch = True
        try:
            with _leaving_no_trace(mode):
                return self.leave_to_pytorch(mode, op, (), args, kwargs)
        except Exception as error:
            return error
        finally:
            self._thread.asks_pytorch = False

    def _note(
        self, op: Any, call: tuple[Arguments, Keywords], field: str, faux: object, pytorch: object
    ) -> None:
        args, kwargs = call
        if known := self.differences.get((op.name(), field)):
            known.count += 1
            return
        given = [*map(describe, args), *(f"{k}={describe(v)}" for k, v in kwargs.items())]
        text = f"{op.name()}({', '.join(given)})"
        self.differences[op.name(), field] = Difference(
            op.name(), field, text, str(faux), str(pytorch)
        )


def _summary(error: Exception) -> str:
    first_line = str(error).partition("\n")[0]
    return f"{type(error).__name__}({first_line!r})"
