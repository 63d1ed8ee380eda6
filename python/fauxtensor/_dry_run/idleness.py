"""Tells whether threads and processes are still at work."""

import time
from collections.abc import Callable, Iterable

from fauxtensor._dry_run.containment.linux import status_of

# The end of a run waits so long for work that goes on without it.
MOST_SECONDS = 30


class Activity:
    """Tasks are idle once none has been at work for `seconds`."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._since = seconds, time.monotonic()
        self._ticks: dict[int, int] = {}

    def is_idle(self, tasks: Iterable[int]) -> bool:
        alive = {task: fields for task in tasks if (fields := status_of(task))}
        for task, fields in alive.items():
            ticks = int(fields[11]) + int(fields[12])
            # One that only polls takes a tick now and then.
            if fields[0] in b"RD" or ticks > self._ticks.get(task, -2) + 1:
                self._since, self._ticks[task] = time.monotonic(), ticks
        is_stopped = all(fields[0] == b"T" for fields in alive.values())
        return is_stopped or time.monotonic() - self._since > self._seconds


def wait_until_idle(
    tasks: Callable[[], Iterable[int]],
    seconds: float,
    pause: Callable[[float], object] = time.sleep,
) -> bool:
    """False if they are still at work after MOST_SECONDS."""
    activity, deadline = Activity(seconds), time.monotonic() + MOST_SECONDS
    while not activity.is_idle(tasks()):
        if time.monotonic() > deadline:
            return False
        pause(min(0.02, seconds / 4))
    return True
