"""Native code of other libraries, which may read data or reach for the driver."""

import ctypes
import functools
import mmap
import os
import signal
import types
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from fauxtensor import _engine
from fauxtensor._core import diversions
from fauxtensor._core.diversions import Function, When, divert
from fauxtensor._core.errors import DataDependentError, RefusalError, UnsupportedOperatorError
from fauxtensor._core.scopes import suspend
from fauxtensor._dry_run.simulation import current_simulation

_ADVICE = "Give it a stand-in, as with `faux run --setup=FILE`"
_SECONDS_TO_REHEARSE = 5
# Neither of these two is likely to be the status of an `exit` in the function.
_SURVIVED = {111, -signal.SIGALRM}
_OWN_PACKAGES = {"torch", "fauxtensor", "triton"}
_rehearsed: set[str] = set()


def _survives(call: Function) -> bool:
    """Python's hooks would make the fork a part of the dry run."""
    library = ctypes.PyDLL(None)
    if (child := library.fork()) == 0:
        try:
            for stream in 1, 2:
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
            library.signal(signal.SIGALRM, None)
            library.alarm(_SECONDS_TO_REHEARSE)
            call()
        finally:
            library._exit(max(_SURVIVED))
    return child < 0 or os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) in _SURVIVED


def _guard(name: str, original: Function, /, *args: object, **kwargs: object) -> object:
    if current_simulation() is None:
        return original(*args, **kwargs)
    if name not in _rehearsed and not _survives(lambda: original(*args, **kwargs)):
        raise UnsupportedOperatorError(f"{name} needs a GPU, and would end the process. {_ADVICE}")
    _rehearsed.add(name)
    try:
        return original(*args, **kwargs)
    except RuntimeError as error:
        needs_gpu = isinstance(error, RefusalError) or "driver" in str(error)
        if not needs_gpu:
            raise
        cause = str(error).partition("\n")[0]
    raise UnsupportedOperatorError(f"{name} needs a GPU ({cause}). {_ADVICE}")


def _mentions_cuda(path: str) -> bool:
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as contents:
        return contents.find(b"libcuda") >= 0 or contents.find(b"libc10_cuda") >= 0


def _load_extension(original: Function, loader: Any, module: types.ModuleType) -> None:
    original(loader, module)
    is_other = module.__name__.partition(".")[0] not in _OWN_PACKAGES
    if is_other and current_simulation() is not None and _mentions_cuda(loader.path):
        for name, function in list(vars(module).items()):
            if isinstance(function, types.BuiltinFunctionType):
                guard = functools.partial(_guard, f"{module.__name__}.{name}")
                diversions.divert_native(function, When.IN_FAKE_MODE, guard)


def _values_of(tensor: torch.Tensor) -> torch.Tensor | None:
    if not _engine.is_fake(tensor):
        return tensor
    return _engine.read_values(tensor, torch.Tensor.clone) if tensor.is_cpu else None


def _call_operator(original: Function, op: Any, /, *args: object, **kwargs: object) -> object:
    """An operator such as a decoder has no fake kernel. On known data, its real one can run."""
    if op._qualified_op_name.startswith("aten::") or current_simulation() is None:
        return original(op, *args, **kwargs)
    tensors = [each for each in tree_leaves((args, kwargs)) if isinstance(each, torch.Tensor)]
    try:
        if not tensors and op.overloads() == ["default"] and op.default._can_decompose():
            # As a call of its own, a reader of files would give no values.
            return op.default.decompose(*args, **kwargs)
        return original(op, *args, **kwargs)
    except (DataDependentError, UnsupportedOperatorError):
        real = {id(tensor): _values_of(tensor) for tensor in tensors}
        writes = any(getattr(op, name)._schema.is_mutable for name in op.overloads())
        if writes or any(values is None for values in real.values()):
            raise
    args, kwargs = tree_map_only(torch.Tensor, lambda tensor: real[id(tensor)], (args, kwargs))
    with suspend():
        results = tree_map_only(torch.Tensor, torch.Tensor.clone, original(op, *args, **kwargs))
    return tree_map_only(torch.Tensor, torch.ops.aten.lift_fresh.default, results)


def declare_patches() -> None:
    divert(When.IN_FAKE_MODE, "importlib.machinery:ExtensionFileLoader.exec_module")(
        _load_extension
    )
    divert(When.IN_FAKE_MODE, "torch._ops:OpOverloadPacket.__call__")(_call_operator)
