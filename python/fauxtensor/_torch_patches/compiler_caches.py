"""The compilers of a fake mode have a folder of their own, and share no answer about the GPU."""

import contextlib
import functools
import os
import sys
import tempfile
from collections.abc import Iterator
from typing import Any

import torch

from fauxtensor import _engine
from fauxtensor._core.diversions import Function, When, divert, while_modes_are_open

# Their cached functions ask the GPU, or look into the folder.
_ASKING_MODULES = (
    "torch.utils._triton",
    "torch._inductor.utils",
    "torch._inductor.runtime.hints",
    "torch._inductor.kernel.mm",
)
_ASKING_CLASSES = {
    "torch._inductor.runtime.hints": "DeviceProperties",
    "torch._inductor.codecache": "CacheBase",
}


def folder() -> str:
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return os.path.join(caches, "fauxtensor")


@functools.cache
def _usable_folder() -> str:
    path = os.path.join(folder(), f"{_engine.VERSION}-{torch.__version__}")
    with contextlib.suppress(OSError):
        os.makedirs(path, exist_ok=True)
        tempfile.TemporaryFile(dir=path).close()
        return path
    return tempfile.mkdtemp(prefix="fauxtensor-")


def _own_folder(_original: Function) -> str:
    return _usable_folder()


def _clear() -> None:
    owners = [sys.modules.get(name) for name in _ASKING_MODULES]
    owners += [getattr(sys.modules.get(m), name, None) for m, name in _ASKING_CLASSES.items()]
    for owner in filter(None, owners):
        for value in list(vars(owner).values()):
            function: Any = (
                value.__func__ if isinstance(value, classmethod | staticmethod) else value
            )
            if hasattr(type(function), "cache_clear"):
                function.cache_clear()


@functools.cache
def forget_real_answers() -> None:
    _clear()


@while_modes_are_open
@contextlib.contextmanager
def _forget_fake_answers() -> Iterator[None]:
    try:
        yield
    finally:
        if forget_real_answers.cache_info().currsize > 0:
            _clear()
        forget_real_answers.cache_clear()
        _usable_folder.cache_clear()


def declare_patches() -> None:
    divert(When.IN_FAKE_MODE, "torch._inductor.runtime.cache_dir_utils:cache_dir")(_own_folder)
