"""Starts and ends modes on this thread."""

import atexit
import contextlib
import dataclasses
import threading
from collections.abc import Iterator

import torch

from fauxtensor import _engine
from fauxtensor._core import diversions
from fauxtensor._core.diversions import Function, When, divert

_FAKE_KEY = torch._C._dispatch_key_parse("Fake")


@dataclasses.dataclass(frozen=True)
class _Open:
    owner: object
    mode: _engine.Mode | None
    scope: _engine.Scope
    at_end: contextlib.ExitStack
    is_fake: bool


class _OpenScopes(threading.local):
    def __init__(self) -> None:
        self.stack: list[_Open] = []
        self._lifted_on_cpu = False

    def open(self, owner: object, mode: _engine.Mode | None) -> None:
        with contextlib.ExitStack() as at_end:
            if mode is not None:
                at_end.enter_context(diversions.for_open_mode())
            self._push(owner, mode, _engine.Scope(mode), at_end.pop_all())

    def close(self, owner: object) -> None:
        self._pop(owner).at_end.close()

    @contextlib.contextmanager
    def visit(
        self, owner: object, mode: _engine.Mode, at_end: contextlib.ExitStack
    ) -> Iterator[None]:
        """Enters another thread's mode, which that thread will end."""
        self._push(owner, mode, _engine.Scope(mode), at_end)
        try:
            yield
        finally:
            self._pop(owner)

    def _push(
        self,
        owner: object,
        mode: _engine.Mode | None,
        scope: _engine.Scope,
        at_end: contextlib.ExitStack,
    ) -> None:
        if not self.stack:
            self._lifted_on_cpu = torch._C._only_lift_cpu_tensors()
        self.stack.append(_Open(owner, mode, scope, at_end, _engine.in_fake_mode()))
        self._set_lifting()

    def _pop(self, owner: object) -> _Open:
        """A generator's mode may end before or after those around it."""
        places = [i for i, each in enumerate(self.stack) if each.owner is owner]
        if not places:
            raise RuntimeError("a mode must end on the thread that started it")
        ended = self.stack.pop(places[-1])
        ended.scope.close()
        self._set_lifting()
        return ended

    def close_all(self) -> None:
        while self.stack:
            self.close(self.stack[-1].owner)

    def _set_lifting(self) -> None:
        # Or torch.tensor(..., device="cuda") would copy to a real GPU first.
        is_fake = self.stack[-1].is_fake if self.stack else _engine.in_fake_mode()
        torch._C._set_only_lift_cpu_tensors(is_fake or self._lifted_on_cpu)


scopes = _OpenScopes()
# A mode may hold Python's objects, and the thread's state outlives the interpreter.
atexit.register(scopes.close_all)


@contextlib.contextmanager
def _within(mode: _engine.Mode | None) -> Iterator[None]:
    owner = object()
    scopes.open(owner, mode)
    try:
        yield
    finally:
        scopes.close(owner)


def suspend() -> contextlib.AbstractContextManager[None]:
    """Inside it, this thread is in no mode: its factories make real tensors, and CUDA is real.

    Fake tensors stay fake, and work as they do after their mode has ended.
    """
    return _within(None)


def resumed() -> contextlib.AbstractContextManager[None]:
    """The fake mode that this thread has suspended, if there is one."""
    modes = [each.mode for each in scopes.stack if each.is_fake]
    return _within(modes[-1]) if modes else contextlib.nullcontext()


def in_a_mode(*, allow_real_inputs: bool = False) -> contextlib.AbstractContextManager[None]:
    """The current fake mode, or else a new one."""
    if _engine.in_fake_mode():
        return contextlib.nullcontext()
    return _within(_engine.FakeState(allow_real_inputs, _engine.DeviceProfile(), None, None))


@contextlib.contextmanager
def unseen_fake_calls() -> Iterator[None]:
    """For Faux's own calls on fake tensors, which no other mode or transform is to see."""
    with (
        in_a_mode(),
        torch._C.DisableTorchFunction(),
        torch._C._DisableTorchDispatch(),
        torch._C._DisableFuncTorch(),
    ):
        yield


def run_in_a_mode(original: Function, /, *args: object, **kwargs: object) -> object:
    with in_a_mode():
        return original(*args, **kwargs)


def run_for_real(original: Function, /, *args: object, **kwargs: object) -> object:
    with suspend():
        return original(*args, **kwargs)


divert(
    When.IN_ANY_MODE,
    "torch._subclasses.fake_tensor:FakeTensorMode.__torch_dispatch__",
)(run_for_real)


@divert(When.ALWAYS, "torch._C:_ensureCUDADeviceGuardSet")
def _keep_device_guard(original: Function) -> None:
    """It would put a guard of its own in the place of fake CUDA's, and free it while in use."""
    if not scopes.stack:
        original()


@divert(When.IN_ANY_MODE, "torch._C:_DisableTorchDispatch.__init__")
def _stay_fake(original: Function, guard: object) -> None:
    """From 2.16 on, `no_dispatch` would also switch off the key of Faux's hook."""
    was_off = torch._C._dispatch_tls_is_dispatch_key_excluded(_FAKE_KEY)
    original(guard)
    torch._C._dispatch_tls_set_dispatch_key_excluded(_FAKE_KEY, was_off)


@divert(When.IN_ANY_MODE, "torch:inference_mode.__exit__")
def _leave_inference_mode(original: Function, /, *args: object) -> None:
    original(*args)
    _engine.repair_thread()
