"""Finds the errors of Faux's own that a job has caught, and so has skipped work."""

import traceback
import weakref

from fauxtensor._core import source_lines


class Refusals:
    """An error that is kept alive would keep its frames' tensors alive too."""

    def __init__(self) -> None:
        self._live = weakref.WeakSet[Exception]()
        self._first: str | None = None

    def see(self, error: Exception) -> None:
        """When it is made, and when it is dropped."""
        if error.__traceback__ is None:
            self._live.add(error)
        else:
            self._judge(error)

    def _judge(self, error: Exception) -> None:
        frames = list(traceback.walk_tb(error.__traceback__))
        if (
            self._first
            or not frames
            or frames[0][0].f_globals.get("__name__", "").startswith("fauxtensor")
        ):
            return
        message = str(error).partition("\n")[0][:200]
        self._first = f"the job caught Faux's refusal{source_lines.place_of(error)} ({message})"

    def doubts(self) -> list[str]:
        for error in list(self._live):
            self._judge(error)
        return [self._first] if self._first else []
