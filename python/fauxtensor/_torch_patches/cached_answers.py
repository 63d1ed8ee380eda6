"""Libraries keep what fake CUDA tells them in functools caches, which end with the mode."""

import contextlib
import inspect
from collections.abc import Iterator
from typing import Any

from fauxtensor._core.diversions import while_modes_are_open

_caches: set[Any] = set()


def note_caching_callers() -> None:
    frame = inspect.currentframe()
    while frame is not None:
        function = frame.f_globals.get(frame.f_code.co_name)
        # Inductor's passes cache a function so that it registers their patterns only once.
        registers = str(frame.f_globals.get("__name__")).startswith("torch._inductor.fx_passes")
        if callable(function) and hasattr(type(function), "cache_clear") and not registers:
            _caches.add(function)
        frame = frame.f_back


@while_modes_are_open
@contextlib.contextmanager
def _clear_at_end() -> Iterator[None]:
    try:
        yield
    finally:
        while _caches:
            _caches.pop().cache_clear()
