"""Keeps what torch.compile makes in a fake mode apart from what it makes for real runs."""

import collections
import contextlib
import sys
import types
from collections.abc import Iterator
from typing import Any

import torch

from fauxtensor import _engine
from fauxtensor._core import custom_costs, diversions
from fauxtensor._core.assuming import assuming_mode
from fauxtensor._core.diversions import Function, When, divert
from fauxtensor._core.profile import compiling
from fauxtensor._core.scopes import resumed
from fauxtensor._torch_patches import compiler_caches
from fauxtensor._torch_patches.cuda import DeviceProperties, index_of, stand_in

_compiled_code: set[types.CodeType] = set()
# The sizes that each frame has seen, which make it dynamic.
_seen_sizes: dict[object, object] = {}


class _FakeCallback:
    """Dynamo files compiled code under its callback, so no real call finds this one's."""

    def __init__(self, callback: Any) -> None:
        self._callback = backend = callback
        while hasattr(backend, "_torchdynamo_orig_backend"):
            backend = backend._torchdynamo_orig_backend
        self._key = backend, repr(_engine.device_profile())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _FakeCallback) and self._key == other._key

    __hash__ = None  # type: ignore[assignment]

    def __call__(self, frame: Any, *args: object, **kwargs: object) -> object:
        if str(frame.f_globals.get("__name__")).startswith("fauxtensor."):
            skip = torch._C._dynamo.eval_frame._FrameAction.SKIP
            strategy = torch._C._dynamo.eval_frame._FrameExecStrategy(skip, skip)
            return torch._dynamo.types.ConvertFrameReturn(frame_exec_strategy=strategy)
        compiler_caches.forget_real_answers()
        _compiled_code.add(frame.f_code)
        with compiling:
            return self._callback(frame, *args, **kwargs)


def _choose_callback(original: Function, callback: object) -> object:
    """It is asked at each call of what is compiled."""
    chosen, mode = original(callback), assuming_mode()
    if not callable(chosen):
        return chosen
    # Inside a kernel, the dispatcher would pass by the compiler's own fake tensors.
    if custom_costs.is_in_kernel() or (mode is not None and not mode.compiles()):
        return None
    return _FakeCallback(chosen)


def _sizes_seen(_original: Function) -> object:
    pgo = sys.modules["torch._dynamo.pgo"]
    return _seen_sizes.setdefault(pgo, collections.defaultdict(pgo.CodeState))


@diversions.while_modes_are_open
@contextlib.contextmanager
def _forget_afterwards() -> Iterator[None]:
    try:
        yield
    finally:
        _seen_sizes.clear()
        # Its entries would count towards the limit of real compiles.
        while _compiled_code:
            torch._C._dynamo.eval_frame.reset_code(_compiled_code.pop())


def _choose_convolution(original: Function, /, *args: object, **kwargs: object) -> object:
    """PyTorch's fake tensors run outside the mode, and must still ask its GPU."""
    with resumed() if compiling.depth > 0 else contextlib.nullcontext():
        return original(*args, **kwargs)


@contextlib.contextmanager
def _constant_properties() -> Iterator[None]:
    constants = sys.modules["torch._dynamo.utils"].common_constant_types
    constants.add(DeviceProperties)
    try:
        yield
    finally:
        constants.remove(DeviceProperties)


@diversions.after_import("torch._dynamo")
def _declare_patches() -> None:
    divert(When.IN_FAKE_MODE, "torch._dynamo.eval_frame:_callback_from_stance")(_choose_callback)
    divert(When.IN_FAKE_MODE, "torch._dynamo.pgo:get_code_state")(_sizes_seen)
    divert(When.ALWAYS, "torch._C:_select_conv_backend")(_choose_convolution)
    # It would keep them for good.
    stand_in("_dynamo.device_interface:CudaInterface.Worker.get_device_properties")(
        lambda device=None: torch.cuda.get_device_properties(index_of(device))
    )
    diversions.while_modes_are_open(_constant_properties)
    compiler_caches.declare_patches()
