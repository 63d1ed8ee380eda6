"""One audit, in a form that can be sent to another process."""

import contextlib
import dataclasses
import warnings
from collections.abc import Callable, Iterator
from typing import Literal, get_args

import torch

from fauxtensor import _engine
from fauxtensor._audit import functions
from fauxtensor._core import diversions, subjects

Isolation = Literal["auto", "spawn", "none"]
Laxness = Literal["finding", "note"]


@dataclasses.dataclass(frozen=True)
class Options:
    """The engine reads these by their names."""

    subject: subjects.Subject
    seed: int
    vary: bool
    contracts: bool
    claimed_dtypes: list[torch.dtype]
    gradients: bool
    reference: Callable[..., object] | None
    pin: list[str]
    pin_values: list[str]
    accepts_invalid: Laxness
    isolation: Isolation
    timeout: float
    show_output: bool
    strict: bool

    def __post_init__(self) -> None:
        for name, kind in (("accepts_invalid", Laxness), ("isolation", Isolation)):
            if (value := getattr(self, name)) not in get_args(kind):
                raise ValueError(f"{name} must be one of {get_args(kind)}, not {value!r}")
        if self.reference is not None and not callable(self.reference):
            raise TypeError(f"reference must be a function, not {self.reference!r}")


@dataclasses.dataclass(frozen=True)
class AuditTask:
    # An operator by its name, or a Function.
    target: str | type[torch.autograd.Function]
    args: tuple[object, ...]
    kwargs: dict[str, object]
    options: Options

    @contextlib.contextmanager
    def prepared(self) -> Iterator[_engine.AuditTask]:
        side = subjects.side_of(self.options.subject)
        diversions.install()
        with contextlib.ExitStack() as stack:
            name, args, options = self.target, self.args, self.options
            if not isinstance(name, str):
                wrapper = stack.enter_context(functions.as_operator(name, args))
                name, args = wrapper.name, wrapper.args
                if options.reference is not None:
                    reference = wrapper.adapt(options.reference)
                    options = dataclasses.replace(options, reference=reference)
            seen = stack.enter_context(warnings.catch_warnings(record=True))
            warnings.simplefilter("always")
            yield _engine.AuditTask(name, args, self.kwargs, side, options, seen.__len__)
