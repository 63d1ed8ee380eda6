"""A mode that assumes what it cannot tell, where others raise DataDependentError."""

import abc

import torch

from fauxtensor._core.scopes import scopes


class AssumingMode(abc.ABC):
    @abc.abstractmethod
    def note(self, text: str) -> None:
        """Tells the user what was assumed."""

    @abc.abstractmethod
    def values_of(self, tensor: torch.Tensor) -> torch.Tensor:
        """A real tensor that stands for unknown values."""


def assuming_mode() -> AssumingMode | None:
    """This thread's innermost mode, if it is such a one."""
    owner = scopes.stack[-1].owner if scopes.stack else None
    return owner if isinstance(owner, AssumingMode) else None
