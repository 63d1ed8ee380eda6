"""Faux's own errors. Invalid input raises what the real kernel raises."""

from fauxtensor import _engine


class UnsupportedOperatorError(RuntimeError):
    """Faux has no rule for the call, and does not guess."""

    __module__ = "fauxtensor"


class DataDependentError(RuntimeError):
    """The answer depends on values, which a fake tensor does not have.

    `condition` is the one on symbols that could not be decided, if that is the cause.
    """

    __module__ = "fauxtensor"

    def __init__(self, *args: object) -> None:
        super().__init__(*args)
        self.condition = _engine.take_condition()

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        """A condition has a meaning only in its own process."""
        return type(self), self.args


class MismatchError(RuntimeError):
    """CrossRefMode saw the real and the fake kernel disagree."""

    __module__ = "fauxtensor"


_engine.set_error_types(UnsupportedOperatorError, DataDependentError, MismatchError)
