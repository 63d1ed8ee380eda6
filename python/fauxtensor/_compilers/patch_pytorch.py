"""patch_pytorch: PyTorch's own FakeTensorMode, with Faux's rules behind it."""

import collections
import contextlib
import functools
import os
import sys
import threading
import warnings
from typing import Any, Self

import torch

from fauxtensor import _engine
from fauxtensor._compilers import pytorch_calls
from fauxtensor._compilers.cross_check import CrossChecker, Difference
from fauxtensor._compilers.pytorch_calls import Mode

_PATCH = "FakeTensorMode.dispatch"


def refuse_cpp_mode() -> None:
    config = sys.modules.get("torch._dynamo.config")
    asked = hasattr(torch._C, "_is_fake_tensor") and os.environ.get("CPP_FAKETENSOR") == "1"
    if getattr(config, "use_cpp_fake_tensor", asked):
        _engine.refuse_patch(
            _PATCH, "PyTorch's C++ fake mode bypasses it. Unset CPP_FAKETENSOR to use Faux's rules"
        )


def _forget_compiled_code() -> None:
    if "torch._dynamo" in sys.modules:
        torch._dynamo.reset_code_caches()


class _Hook:
    """It stands in FakeTensorMode for as long as any patch is open. The latest one answers.

    PyTorch's tracers make their own mode, so a subclass would not reach them.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._routers: list[pytorch_calls.Router] = []
        self._undo = contextlib.ExitStack()

    def add(self, router: pytorch_calls.Router) -> None:
        with self._lock:
            if not self._routers:
                self._install()
            self._routers.append(router)
            _forget_compiled_code()

    def remove(self, router: pytorch_calls.Router) -> None:
        with self._lock:
            self._routers.remove(router)
            if not self._routers:
                self._undo.close()
            _forget_compiled_code()

    def _install(self) -> None:
        original = Mode.dispatch
        routers = self._routers

        @functools.wraps(original)
        def dispatch(mode: Mode, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            for router in routers[-1:]:
                if mode.propagate_real_tensors:
                    warnings.warn(_WITH_REAL_TENSORS, stacklevel=1)
                return router.dispatch(mode, op, types, tuple(args), kwargs or {})
            return original(mode, op, types, args, kwargs)

        vars(dispatch)["without_faux"] = original
        setattr(Mode, "dispatch", dispatch)  # noqa: B010
        self._undo.callback(setattr, Mode, "dispatch", original)
        # The tag is a part of each key in the caches of Inductor and of AOT autograd.
        config = torch.compiler.config
        self._undo.callback(setattr, config, "cache_key_tag", config.cache_key_tag)
        config.cache_key_tag += "+fauxtensor"


_WITH_REAL_TENSORS = (
    "patch_pytorch leaves all calls to PyTorch in a mode that also computes real tensors, "
    "such as that of draft_export"
)
_hook = _Hook()


class PyTorchPatch:
    """What patch_pytorch returns. Its counts are those of the latest `with` block."""

    __module__ = "fauxtensor"

    def __init__(self, cuda: _engine.DeviceProfile | str | None, cross_check: bool) -> None:
        self._cuda = cuda
        self._cross_check = cross_check
        self._router = pytorch_calls.Router(cuda)
        self._is_open = False

    def __enter__(self) -> Self:
        if self._is_open:
            raise RuntimeError("this patch is open already; call patch_pytorch for another")
        refuse_cpp_mode()
        _check_that_calls_arrive()
        kind = CrossChecker if self._cross_check else pytorch_calls.Router
        self._router = kind(self._cuda)
        _hook.add(self._router)
        self._is_open = True
        return self

    def __exit__(self, *exception: object) -> None:
        self._is_open = False
        _hook.remove(self._router)

    @property
    def answered(self) -> int:
        """How many calls Faux answered."""
        return self._router.answered

    @property
    def fallbacks(self) -> collections.Counter[str]:
        """The calls that went to PyTorch, by operator."""
        return self._router.fallbacks.copy()

    @property
    def differences(self) -> list[Difference]:
        """With `cross_check`, where PyTorch's rules would have answered otherwise."""
        if not isinstance(self._router, CrossChecker):
            return []
        return list(self._router.differences.values())

    def __str__(self) -> str:
        fallbacks = self.fallbacks
        lines = [f"Faux answered {self.answered} calls, and PyTorch {fallbacks.total()}."]
        lines += [f"  {count:6}  {op}" for op, count in fallbacks.most_common()]
        if self._cross_check:
            lines += [f"{len(self.differences)} differences", *map(str, self.differences)]
        return "\n".join(lines)


@functools.cache
def _check_that_calls_arrive() -> None:
    router = pytorch_calls.Router(None)
    mode = Mode()
    vars(mode)["dispatch"] = functools.partial(router.dispatch, mode)
    with torch.utils._python_dispatch._disable_current_modes(), mode:
        result = torch.empty(2, 3, device="cpu").t()
    if router.answered != 2 or not mode.is_our_fake(result) or result.stride() != (1, 3):
        _engine.refuse_patch(_PATCH, f"the calls of torch {torch.__version__} do not reach it")


def patch_pytorch(
    *, cuda: _engine.DeviceProfile | str | None = None, cross_check: bool = False
) -> PyTorchPatch:
    """Inside `with patch_pytorch():`, PyTorch's FakeTensorMode answers with Faux's rules.

    That holds on all threads, and so for torch.export, torch.compile and make_fx.
    `cuda` is the GPU to answer for. By default it is this machine's, or else Hopper.
    `cross_check` also runs PyTorch's rules, and lists where they differ.
    """
    return PyTorchPatch(cuda, cross_check)
