"""A mode that assumes what it cannot tell, where others raise DataDependentError."""

import abc
import contextlib
from typing import Any

import torch

from fauxtensor._core.scopes import scopes


class AssumingMode(abc.ABC):
    @abc.abstractmethod
    def note(self, text: str) -> None:
        """Tells the user what was assumed."""

    @abc.abstractmethod
    def values_of(self, tensor: torch.Tensor) -> torch.Tensor:
        """A real tensor that stands for unknown values."""

    @abc.abstractmethod
    def see_refusal(self, error: Exception) -> None:
        """One of Faux's own errors, when it is made and again when it is dropped."""

    @abc.abstractmethod
    def compiles(self) -> bool:
        """Whether torch.compile has its effect."""

    @abc.abstractmethod
    def see_replay(self) -> None:
        """Of a CUDA graph."""

    @abc.abstractmethod
    def without_guesses(self) -> contextlib.AbstractContextManager[None]:
        """Inside it, to read an unknown value is an error."""

    @abc.abstractmethod
    def begin_collective(self, op: str, call: dict[str, Any]) -> object:
        """It may refuse the call. What it gives is held while the call runs."""

    @abc.abstractmethod
    def link_speeds(self) -> tuple[float | None, float | None]:
        """Inside a machine and between machines, if the user has given them."""

    @abc.abstractmethod
    def see_message(self, name: str, peer: int, tensor: torch.Tensor, end: float) -> None:
        """A "send" or a "recv" will have ended by that moment, if the peer is on time."""

    @abc.abstractmethod
    def end_collective(self, outputs: list[torch.Tensor]) -> None:
        """The program has waited for the call that has these."""


def assuming_mode() -> AssumingMode | None:
    """This thread's innermost mode, if it is such a one."""
    owner = scopes.stack[-1].owner if scopes.stack else None
    return owner if isinstance(owner, AssumingMode) else None
