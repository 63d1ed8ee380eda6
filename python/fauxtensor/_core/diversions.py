"""Diverts functions of torch in place.

A diverted function is still the same object, so the tables that torch and its users key by it keep
working. Its handler gets the original function, and then the call's arguments. The handler or its
module says why the function needs one.
"""

import contextlib
import dataclasses
import enum
import functools
import inspect
import pkgutil
import threading
import types
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import torch

from fauxtensor import _engine
from fauxtensor._core.imports import AfterImport

Function = Callable[..., Any]
_Handler = TypeVar("_Handler", bound=Function)


class When(enum.IntFlag):
    """The calls that go to the handler. python/bindings/core/diversions.cc has the same numbers."""

    IN_FAKE_MODE = 1
    IN_ANY_MODE = 2
    # A fake tensor or storage, also in a tuple or a list, among the positional arguments.
    FAKE_ARGUMENT = 4
    ALWAYS = 8
    FAKE_ARGUMENT_WITHOUT_MODE = 16
    # For what is written in C: not if its object is fake, and each argument is fake or None.
    UNLESS_ALL_FAKE = 32
    # For what is written in Python: torch.compile goes on to compile what the original calls.
    TRANSPARENT = 64
    # The handler never calls the original, so torch.compile must not trace that.
    REPLACED = 128


@dataclasses.dataclass
class _Diversion:
    when: When
    target: str
    handler: Function


_declared: list[_Diversion] = []
_by_target: dict[str, _Diversion] = {}
_while_open: list[Callable[[], contextlib.AbstractContextManager[object]]] = []
_after_imports: dict[str, Callable[[], None]] = {}
_lock = threading.RLock()
_open_modes: set[object] = set()
_applied = contextlib.ExitStack()
_is_applied = threading.Event()


def divert(when: When, *targets: str, only_if: bool = True) -> Callable[[_Handler], _Handler]:
    """A decorator for the handler of targets such as "torch.cuda:Stream.__new__".

    A class stands for its constructor in C. A target that is missing is an error, so `only_if`
    must say which releases, builds or installations have it.
    """

    def declare(handler: _Handler) -> _Handler:
        if only_if:
            for target in targets:
                _declared.append(_Diversion(when, target, handler))
                _by_target[target] = _declared[-1]
        return handler

    return declare


def divert_native(function: object, when: When, handler: Function) -> None:
    """For a function in C that has no stable name. It takes effect at once, if it can."""
    _engine.divert(function, when, functools.partial(functools.partial, handler))


def refine(target: str, handler: Function) -> None:
    """Puts a handler before that of a diverted target, which becomes its original."""
    diversion = _by_target[target]
    earlier = diversion.handler

    def both(original: Function, /, *args: object, **kwargs: object) -> object:
        return handler(functools.partial(earlier, original), *args, **kwargs)

    diversion.handler = both


def while_modes_are_open(change: Callable[[], contextlib.AbstractContextManager[object]]) -> None:
    """`change` is entered with the process's first mode, and left with its last."""
    with _lock:
        _while_open.append(change)
        if _is_applied.is_set():
            _applied.enter_context(change())


def once(declare: Callable[[], None]) -> Callable[[], None]:
    """Makes an action for AfterImport of a function that declares patches."""
    declare_once = functools.cache(declare)

    def apply() -> None:
        declare_once()
        install()

    return apply


def after_import(module: str) -> Callable[[Callable[[], None]], Callable[[], None]]:
    """A decorator for a function that declares the patches of a module that is slow to import."""

    def wait(declare: Callable[[], None]) -> Callable[[], None]:
        earlier, apply = _after_imports.get(module, install), once(declare)

        def both() -> None:
            earlier()
            apply()

        _after_imports[module] = both
        return declare

    return wait


def divert_after_import(target: str, handler: Function) -> None:
    """In fake modes, for a module that is slow to import."""

    @after_import(target.partition(":")[0])
    def declare() -> None:
        divert(When.IN_FAKE_MODE, target)(handler)


def hide_from_dynamo(code: types.CodeType, with_callees: bool = True) -> None:
    frames = torch._C._dynamo.eval_frame
    skip = frames._FrameAction.SKIP
    inner = skip if with_callees else frames._FrameAction.DEFAULT
    frames.set_code_exec_strategy(code, frames._FrameExecStrategy(skip, inner))


def _handle(
    diversion: _Diversion, original: Function, /, *args: object, **kwargs: object
) -> object:
    return diversion.handler(original, *args, **kwargs)


@functools.cache
def _relay_code(free_variables: int, is_transparent: bool) -> types.CodeType:
    """Code that passes a call on, for a function with so many variables in its closure."""
    names = [f"v{i}" for i in range(free_variables)]
    source = (
        f"def outer({', '.join(names)}):\n"
        f"    def diverted(*args, _faux_entry, **kwargs):\n"
        f"        return _faux_entry(args, kwargs)\n"
        f"        [{', '.join(names)}]\n"
    )
    code = compile(source, "<fauxtensor>", "exec")
    for _ in range(2):
        code = next(each for each in code.co_consts if isinstance(each, types.CodeType))
    hide_from_dynamo(code, with_callees=not is_transparent)
    return code


class _Relay:
    """While it is entered, a Python function runs a handler."""

    def __init__(self, function: types.FunctionType, diversion: _Diversion) -> None:
        self._function, self._when, self._diversion = function, int(diversion.when), diversion
        self._original = types.FunctionType(
            function.__code__,
            function.__globals__,
            function.__name__,
            function.__defaults__,
            function.__closure__,
        )
        self._original.__kwdefaults__ = function.__kwdefaults__
        self._original.__annotations__ = function.__annotations__
        self._is_wrapper = hasattr(function, "__wrapped__")

    def __call__(self, args: tuple[object, ...], kwargs: dict[str, object]) -> object:
        if _engine.holds(self._when, args):
            return self._diversion.handler(self._original, *args, **kwargs)
        return self._original(*args, **kwargs)

    def __enter__(self) -> None:
        function = self._function

        function.__kwdefaults__ = {**(function.__kwdefaults__ or {}), "_faux_entry": self}
        is_transparent = When.TRANSPARENT in self._diversion.when
        function.__code__ = _relay_code(len(function.__code__.co_freevars), is_transparent)
        if When.REPLACED not in self._diversion.when:
            # What torch.compile traces in its place.
            vars(function)["_torchdynamo_inline"] = self._original
        if not self._is_wrapper:
            # For the function's signature and source, which TorchScript reads.
            vars(function)["__wrapped__"] = self._original

    def __exit__(self, *exception: object) -> None:
        self._function.__code__ = self._original.__code__
        self._function.__kwdefaults__ = self._original.__kwdefaults__
        vars(self._function).pop("_torchdynamo_inline", None)
        if not self._is_wrapper:
            del vars(self._function)["__wrapped__"]


def _find(target: str) -> object:
    module, _, path = target.partition(":")
    *owners, name = path.split(".")
    owner = functools.reduce(getattr, owners, pkgutil.resolve_name(f"{module}:"))
    found = inspect.getattr_static(owner, name)
    if found is vars(object).get(name) and name != "__new__":
        raise AttributeError(f"{target} is only inherited from object")
    return found.fget if isinstance(found, property) else getattr(found, "__func__", found)


def _apply(diversion: _Diversion) -> None:
    try:
        found = _find(diversion.target)
    except (AttributeError, ImportError):
        _engine.refuse_patch(diversion.target, "that does not exist")
    if not isinstance(found, types.FunctionType):
        with_original = functools.partial(functools.partial, _handle, diversion)
        if not _engine.divert(found, diversion.when, with_original):
            _engine.refuse_patch(diversion.target, f"that is {found!r}")
        return
    relay = _Relay(found, diversion)
    if diversion.when & ~(When.IN_FAKE_MODE | When.IN_ANY_MODE | When.TRANSPARENT | When.REPLACED):
        # Fake tensors outlive their mode.
        relay.__enter__()
    else:
        while_modes_are_open(lambda: relay)


def install() -> None:
    """Applies what has been declared. One that fails does so at every call."""
    with _lock:
        if _declared:
            hide_from_dynamo(_handle.__code__)
            hide_from_dynamo(_Relay.__call__.__code__, with_callees=False)
        while _declared:
            # To find its target may import a module, whose patches then come first.
            diversion = _declared.pop(0)
            try:
                _apply(diversion)
            except BaseException:
                _declared.insert(0, diversion)
                raise


@contextlib.contextmanager
def for_open_mode() -> Iterator[None]:
    """Keeps the patches that matter only inside a mode applied."""
    token = object()
    try:
        with _lock:
            _open_modes.add(token)
            install()
            if not _is_applied.is_set():
                _is_applied.set()
                _applied.callback(_is_applied.clear)
                for enter in _while_open:
                    _applied.enter_context(enter())
                _applied.enter_context(AfterImport(_after_imports))
        yield
    finally:
        with _lock:
            _open_modes.remove(token)
            if not _open_modes:
                _applied.close()
