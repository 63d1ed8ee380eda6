"""patch_pytorch: PyTorch's own FakeTensorMode, with Faux's rules behind it."""

import collections
import contextlib
import functools
import sys
import threading
import warnings
from collections.abc import Iterator
from typing import Any, Self

import torch

from fauxtensor import _engine
from fauxtensor._compilers import conversions, pytorch_calls, whole_composites
from fauxtensor._compilers.cross_check import CrossChecker, Difference
from fauxtensor._compilers.pytorch_calls import Mode

_PATCH = "FakeTensorMode.dispatch"
_TAG = "+fauxtensor"


@contextlib.contextmanager
def _in_python_modes() -> Iterator[None]:
    """PyTorch's C++ fake mode has no place for a hook, so each new mode is of the other kind."""
    new, enter = vars(Mode)["__new__"], conversions.CPP_MODE.__enter__

    def enter_with_warning(mode: Any) -> Any:
        warnings.warn(_IN_CPP_MODE, stacklevel=2)
        return enter(mode)

    setattr(Mode, "__new__", lambda kind, *_args, **_kwargs: object.__new__(kind))  # noqa: B010
    conversions.CPP_MODE.__enter__ = enter_with_warning
    try:
        yield
    finally:
        setattr(Mode, "__new__", new)  # noqa: B010
        conversions.CPP_MODE.__enter__ = enter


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
            self._retag()

    def remove(self, router: pytorch_calls.Router) -> None:
        with self._lock:
            self._routers.remove(router)
            if not self._routers:
                self._undo.close()
            self._retag()

    def _retag(self) -> None:
        """The tag is a part of each key in the caches of Inductor and of AOT autograd."""
        config = torch.compiler.config
        users = config.cache_key_tag.partition(_TAG)[0]
        gpus = [router.cuda for router in self._routers[-1:]]
        tags = [f"{_TAG}{_engine.VERSION}/{gpu!r}/{gpu and gpu.cudnn_version}" for gpu in gpus]
        config.cache_key_tag = "".join([users, *tags])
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
        if conversions.CPP_MODE is not None:
            self._undo.enter_context(_in_python_modes())
        self._undo.enter_context(whole_composites.answered_by(self._ask))

    def _ask(self, mode: Mode, op: Any, args: Any, kwargs: Any) -> Any:
        for router in self._routers[-1:]:
            if not mode.propagate_real_tensors:
                return router.ask_with_any_tensors(mode, op, args, kwargs)
        return _engine.Refusal("no patch answers in this mode")


_WITH_REAL_TENSORS = (
    "patch_pytorch leaves all calls to PyTorch in a mode that also computes real tensors, "
    "such as that of draft_export"
)
_IN_CPP_MODE = (
    "patch_pytorch leaves all calls to PyTorch in a C++ fake mode that was made outside the "
    "block; export or trace inside it"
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
        counts: collections.Counter[str] = collections.Counter()
        for (op, _), count in self._router.fallbacks.items():
            counts[op] += count
        return counts

    @property
    def reasons(self) -> collections.Counter[tuple[str, str]]:
        """The same calls, by operator and reason."""
        return self._router.fallbacks.copy()

    @property
    def differences(self) -> list[Difference]:
        """With `cross_check`, where PyTorch's rules would have answered otherwise."""
        if not isinstance(self._router, CrossChecker):
            return []
        return list(self._router.differences.values())

    def __str__(self) -> str:
        reasons = self.reasons
        lines = [f"Faux answered {self.answered} calls, and PyTorch {reasons.total()}."]
        lines += [f"  {count:6}  {op}: {why}" for (op, why), count in reasons.most_common()]
        if self._cross_check:
            lines += [f"{len(self.differences)} differences", *map(str, self.differences)]
        return "\n".join(lines)


@functools.cache
def _check_that_calls_arrive() -> None:
    router = pytorch_calls.Router(None)
    mode = conversions.python_mode()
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
