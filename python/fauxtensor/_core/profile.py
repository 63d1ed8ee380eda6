"""Measures the memory, the FLOPs and the time of work on fake tensors."""

import contextlib
import os
import pathlib
import threading
import time
import weakref
from typing import Any, Self

import torch
from torch.optim import optimizer as optimizer_hooks
from torch.utils._python_dispatch import is_traceable_wrapper_subclass
from torch.utils._pytree import tree_leaves

from fauxtensor import _engine
from fauxtensor._core import (
    source_lines,  # noqa: F401 (or a call would, under a lock)
    traces,
)
from fauxtensor._core.diversions import Function, When, divert, hide_from_dynamo

Kind = _engine.MemoryKind


def _as_device(device: torch.device | str | int) -> torch.device:
    return torch.device(f"cuda:{device}" if type(device) is int else device)


class _OpenModules(threading.local):
    def __init__(self) -> None:
        self.stack: list[torch.nn.Module] = []


class Names:
    """Tells the recorder what only Python knows: modules, and an optimizer's state."""

    def __init__(self, recorder: _engine.Recorder) -> None:
        self._recorder = recorder
        # The hooks are global, and the profile is that of some threads.
        self._sees_this_thread = recorder.sees_this_thread
        self._paths = weakref.WeakKeyDictionary[torch.nn.Module, str]()
        self._owners: dict[int, str] = {}
        self._open = _OpenModules()
        # Those of the latest training step. The next begins when one of them steps again.
        self._stepped = weakref.WeakSet[torch.optim.Optimizer]()

    def install(self, hooks: contextlib.ExitStack) -> None:
        _installed.append(self)
        hooks.callback(_installed.remove, self)
        hooks.enter_context(optimizer_hooks.register_optimizer_step_pre_hook(self._begin_step))
        hooks.enter_context(optimizer_hooks.register_optimizer_step_post_hook(self._end_step))

    def _learn(self, root: torch.nn.Module, prefix: str) -> None:
        for path, module in torch.nn.Module.named_modules(root, prefix=prefix):
            self._paths[module] = path
            for parameter in module._parameters.values():
                self._owners[id(parameter)] = path
                self._label(parameter, Kind.parameters, path)
            for buffer in module._buffers.values():
                self._label(buffer, Kind.other, path)

    def _label(self, value: object, kind: _engine.MemoryKind, path: str) -> None:
        if is_traceable_wrapper_subclass(value):
            for name in value.__tensor_flatten__()[0]:
                self._label(getattr(value, name), kind, path)
        elif isinstance(value, torch.Tensor) and not torch.nn.parameter.is_lazy(value):
            self._recorder.label(value, kind, path)

    def enter(self, module: torch.nn.Module, args: tuple[object, ...]) -> None:
        if not self._sees_this_thread() or compiling.depth > 0:
            return
        around = self._open.stack
        if module not in self._paths:
            outer = f"{self._paths[around[-1]]}." if around else ""
            self._learn(module, outer + type(module).__name__)
        if not around:
            self.see_model(module, args)
        around.append(module)
        self._recorder.enter(path := self._paths[module])
        if path[-1].isdigit() and args and _engine.is_fake_object(args[0]):
            self._recorder.note_layer_input(path, args[0])  # type: ignore[arg-type]

    def see_model(self, module: torch.nn.Module, args: tuple[object, ...]) -> None:
        """For a subclass: an outermost module is called."""

    def see_result(self, module: torch.nn.Module) -> None:
        """For a subclass: it has returned."""

    def see_step(self, optimizer: torch.optim.Optimizer, is_new: bool) -> None:
        """For a subclass: an optimizer has stepped, and may have been the first of its step."""

    def leave(self, module: torch.nn.Module) -> None:
        if (around := self._open.stack) and around[-1] is module and compiling.depth == 0:
            around.pop()
            self._recorder.leave()
            if not around:
                self.see_result(module)

    def _begin_step(self, optimizer: torch.optim.Optimizer, *_call: object) -> None:
        """Sharded parameters and their gradients are in no call that would give them away."""
        if not self._sees_this_thread():
            return
        for group in optimizer.param_groups:
            for parameter in group["params"]:
                path = self._owners.get(id(parameter), "")
                self._label(parameter, Kind.parameters, path)
                self._label(parameter.grad, Kind.gradients, path)

    def _end_step(self, optimizer: torch.optim.Optimizer, *_call: object) -> None:
        if not self._sees_this_thread():
            return
        if is_new := not self._stepped or optimizer in self._stepped:
            self._stepped.clear()
            self._recorder.end_step()
        self._stepped.add(optimizer)
        for parameter, state in optimizer.state.items():
            for value in tree_leaves(state):
                self._label(value, Kind.optimizer_state, self._owners.get(id(parameter), ""))
        self.see_step(optimizer, is_new)


_installed: list[Names] = []


@divert(When.IN_FAKE_MODE | When.TRANSPARENT, "torch.nn:Module._wrapped_call_impl")
def _call_module(original: Function, module: Any, /, *args: object, **kwargs: object) -> object:
    """torch.compile would trace global hooks, and so make other graphs than in a real run."""
    for names in _installed:
        names.enter(module, args)
    try:
        return original(module, *args, **kwargs)
    finally:
        for names in _installed:
            names.leave(module)


hide_from_dynamo(_call_module.__code__, with_callees=False)


class _Compiling(threading.local):
    """What a compiler does with tensors is no part of the job."""

    def __init__(self) -> None:
        self.depth = 0
        self.seconds = self._start = 0.0

    def __enter__(self) -> None:
        self.depth += 1
        if self.depth == 1:
            self._start = time.monotonic()
            _engine.pause_profiles(True)

    def __exit__(self, *exception: object) -> None:
        self.depth -= 1
        if self.depth == 0:
            self.seconds += time.monotonic() - self._start
            _engine.pause_profiles(False)


compiling = _Compiling()


class Profile:
    """What a `with profile()` block has measured so far. `str` gives a summary.

    A device with no index, such as "cuda", is the one of its type with the highest peak.
    """

    def __init__(self) -> None:
        self._recorder: _engine.Recorder | None = None
        self._final: _engine.ProfileReport | None = None
        self._ended: _engine.Recorder | None = None
        self._hooks = contextlib.ExitStack()

    def __enter__(self) -> Self:
        if self._recorder is not None:
            raise RuntimeError("this profile is already running")
        self._recorder, self._final = _engine.Recorder(), None
        Names(self._recorder).install(self._hooks)
        return self

    def __exit__(self, *exception: object) -> None:
        recorder, self._recorder = self._recorder, None
        self._hooks.close()
        if recorder is not None:
            recorder.stop()
            self._final, self._ended = recorder.report(), recorder

    @property
    def _own_figures(self) -> _engine.Recorder | None:
        """The recorder while it knows all, since it answers faster than a report is made."""
        return self._recorder

    @property
    def _report(self) -> _engine.ProfileReport:
        report = self._final if self._recorder is None else self._recorder.report()
        if report is None:
            raise RuntimeError("nothing was measured: use `with FakeMode(), profile() as p`")
        return report

    def memory(self, device: torch.device | str | int) -> _engine.DeviceMemory:
        """The peak and what is live at it, the live bytes, and the timeline."""
        return self._report.memory(_as_device(device))

    def peak_bytes(self, device: torch.device | str | int) -> int:
        """With the estimate of workspaces, like torch.cuda.max_memory_allocated."""
        if (recorder := self._own_figures) is not None:
            return recorder.peak_bytes(_as_device(device))
        return self.memory(device).peak.total

    def live_bytes(self, device: torch.device | str | int) -> int:
        if self._recorder is not None:
            return self._recorder.live_bytes(_as_device(device))
        return self.memory(device).live.total

    @property
    def operators(self) -> list[_engine.OperatorCost]:
        """Calls and FLOPs, most FLOPs first."""
        return (self._own_figures or self._report).operators

    @property
    def forward_flops(self) -> int:
        return sum(cost.forward_flops for cost in self.operators)

    @property
    def backward_flops(self) -> int:
        return sum(cost.backward_flops for cost in self.operators)

    @property
    def flops(self) -> int:
        return sum(cost.forward_flops + cost.backward_flops for cost in self.operators)

    @property
    def kernel_seconds(self) -> float:
        """How long the GPU has been busy so far."""
        return (self._own_figures or self._report).kernel_seconds

    @property
    def seconds(self) -> float:
        """The time so far with communication, if the host is never the limit."""
        return (self._own_figures or self._report).seconds

    @property
    def step_time(self) -> _engine.StepTime:
        """The mean of the training steps after the first, or else all the work."""
        return self._report.step_time

    @property
    def advice(self) -> list[_engine.Advice]:
        """Up to three changes, each of which would make a job fit that does not."""
        return self._report.advice

    @property
    def without_formula(self) -> list[str]:
        """The operators whose arithmetic `flops` leaves out."""
        return sorted(cost.op for cost in self.operators if cost.calls_without_formula)

    @property
    def collectives(self) -> list[_engine.Collective]:
        """The calls and the bytes of this rank's communication, most bytes first."""
        return self._report.collectives

    @property
    def fits(self) -> bool:
        """Whether it fits beyond doubt. The mode must name a GPU, such as "h100"."""
        return self._report.fits

    def peak_reserved_bytes(self, device: torch.device | str | int) -> int:
        """Like torch.cuda.max_memory_reserved. If the job does not fit, what it would need."""
        return self._report.peak_reserved_bytes(_as_device(device))

    @property
    def notes(self) -> list[str]:
        return (self._own_figures or self._report).notes

    def __str__(self) -> str:
        return self._report.to_text()

    def to_json(self) -> str:
        return self._report.to_json()

    def to_html(self) -> str:
        return self._report.to_html()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes JSON, HTML, text or a trace for Perfetto, by the name's ending."""
        _engine.write_text(os.fspath(path), self._form_for(path))

    def _form_for(self, path: str | os.PathLike[str]) -> str:
        report = self._report
        forms = {".json": report.to_json, ".html": report.to_html, ".txt": report.to_text}
        if recorder := self._recorder or self._ended:
            forms[".trace"] = lambda: traces.text_of({0: _engine.spans_of(recorder)})
        form = forms.get(pathlib.Path(path).suffix.lower())
        if form is None:
            raise ValueError(
                f"the name must end in .json, .html, .trace or .txt, not '{os.fspath(path)}'"
            )
        return form()


def profile() -> Profile:
    """A context manager for inside a FakeMode. That mode's live tensors count from the start."""
    return Profile()
