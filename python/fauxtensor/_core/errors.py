"""Faux's own errors. Invalid input raises what the real kernel raises."""

from fauxtensor import _engine
from fauxtensor._core.assuming import assuming_mode


class RefusalError(RuntimeError):
    """Real execution would have gone on here. A mode that assumes must know if it is caught."""

    def __init__(self, *args: object) -> None:
        super().__init__(*args)
        self._mode = assuming_mode()
        if self._mode is not None:
            self._mode.see_refusal(self)

    def __del__(self) -> None:
        if self._mode is not None:
            self._mode.see_refusal(self)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        """What else it holds has a meaning only in its own process."""
        return type(self), self.args


class UnsupportedOperatorError(RefusalError):
    """Faux has no rule for the call, and does not guess."""

    __module__ = "fauxtensor"


class DataDependentError(RefusalError):
    """The answer depends on values, which a fake tensor does not have.

    `condition` is the one on symbols that could not be decided, if that is the cause.
    """

    __module__ = "fauxtensor"

    def __init__(self, *args: object) -> None:
        super().__init__(*args)
        self.condition = _engine.take_condition()


class MismatchError(RuntimeError):
    """CrossRefMode saw the real and the fake kernel disagree."""

    __module__ = "fauxtensor"


_engine.set_error_types(UnsupportedOperatorError, DataDependentError, MismatchError)
