"""Finds the first thing that breaks a failing test."""

from collections.abc import Callable, Iterable

from fauxtensor import _engine
from fauxtensor._audit.decompositions import Table, by_overload
from fauxtensor._core import subjects
from fauxtensor._core.modes import IgnoreOp, by_name


class Bisector:
    """Runs a test as it is, with `decompositions`, under CrossRef, and then with your stages.

    `subject` and `ignore_op` are those of CrossRefMode.
    """

    def __init__(
        self,
        decompositions: Table | None = None,
        *,
        subject: subjects.Subject = "faux",
        ignore_op: IgnoreOp | None = None,
    ) -> None:
        options = _engine.CrossRefOptions(
            by_name(ignore_op), True, True, False, False, False, False
        )
        table = by_overload(decompositions or {})
        self._search = _engine.StageSearch(table, options, subjects.side_of(subject))

    def add_stage(self, stage: str, subsystems: Iterable[str] = ()) -> None:
        """Each stage runs on top of those added before it."""
        self._search.add_stage(
            stage, [subsystems] if isinstance(subsystems, str) else list(subsystems)
        )

    def enabled(self, stage: str) -> bool:
        """Whether your compiler should run this stage. True outside `run`."""
        return self._search.enabled(stage)

    def applies(self, stage: str, subsystem: str, description: str = "") -> bool:
        """Whether your compiler should apply the subsystem this once. True outside `run`."""
        return self._search.applies(stage, subsystem, description)

    def run(self, test: Callable[[], object]) -> _engine.Bisection:
        """`test` fails by raising, or by returning something false other than None."""
        return self._search.run(lambda: (verdict := test()) is None or bool(verdict))
