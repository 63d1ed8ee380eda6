"""Faux's own errors. Invalid input raises what the real kernel raises."""

from fauxtensor import _engine


class UnsupportedOperatorError(RuntimeError):
    """Faux has no rule for the call, and does not guess."""

    __module__ = "fauxtensor"


class DataDependentError(RuntimeError):
    """The answer depends on values, which a fake tensor does not have."""

    __module__ = "fauxtensor"


class MismatchError(RuntimeError):
    """CrossRefMode saw the real and the fake kernel disagree."""

    __module__ = "fauxtensor"


_engine.set_error_types(UnsupportedOperatorError, DataDependentError, MismatchError)
