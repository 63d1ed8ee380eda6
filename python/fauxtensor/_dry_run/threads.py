"""The threads that a dry run starts are its guests.

A pool of threads may also serve real work, so there it is each task that belongs to the run.
"""

import functools
import sys
import threading
from concurrent.futures import Future
from typing import Any

from fauxtensor._core.diversions import Function, When, divert
from fauxtensor._dry_run.containment import interception
from fauxtensor._dry_run.simulation import Simulation, current_simulation


class _Submitting(threading.local):
    is_active = False


_submitting = _Submitting()


def _as_guest(simulation: Simulation, function: Function) -> Function:
    def as_guest(*args: object, **kwargs: object) -> object:
        if current_simulation() is simulation:
            return function(*args, **kwargs)
        simulation.threads.add(number := threading.get_native_id())
        try:
            with simulation.as_guest():
                return function(*args, **kwargs)
        finally:
            simulation.threads.discard(number)

    return as_guest


def _watch_for_failure(simulation: Simulation, thread: Any) -> None:
    """The script may replace threading.excepthook."""
    show = thread._invoke_excepthook

    def note_and_show(failed: threading.Thread) -> None:
        if not isinstance(error := sys.exception(), SystemExit):
            simulation.troubles.add(f"a thread failed with {type(error).__name__}")
        show(failed)

    thread._invoke_excepthook = note_and_show


def _start(original: Function, function: Function, /, *args: object, **kwargs: object) -> object:
    if _submitting.is_active:
        function = interception.under(None)(function)
    elif (simulation := current_simulation()) is not None:
        if isinstance(thread := getattr(function, "__self__", None), threading.Thread):
            _watch_for_failure(simulation, thread)
        function = _as_guest(simulation, function)
    return original(function, *args, **kwargs)


def _submit(original: Function, pool: Any, task: Function, /, *args: Any, **kwargs: Any) -> object:
    if (simulation := current_simulation()) is None:
        return original(pool, task, *args, **kwargs)
    initializer = getattr(pool, "_initializer", None)
    pool._initializer = initializer and _as_guest(simulation, initializer)
    _submitting.is_active = True
    try:
        future: Future[Any] = original(pool, _as_guest(simulation, task), *args, **kwargs)
    finally:
        _submitting.is_active, pool._initializer = False, initializer
    simulation.tasks.add(future)
    future.add_done_callback(simulation.tasks.discard)
    return future


def _add_callback(original: Function, future: Future[Any], fn: Function) -> None:
    simulation = current_simulation()
    original(future, fn if simulation is None else _as_guest(simulation, fn))


def declare_patches() -> None:
    in_a_mode = functools.partial(divert, When.IN_FAKE_MODE)
    in_a_mode("_thread:start_new_thread")(_start)
    if sys.version_info >= (3, 13):
        in_a_mode("_thread:start_joinable_thread")(_start)
    in_a_mode("concurrent.futures:ThreadPoolExecutor.submit")(_submit)
    in_a_mode("concurrent.futures:Future.add_done_callback")(_add_callback)
