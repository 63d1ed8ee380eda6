"""What the patches of a mode need to know of a running dry run."""

import abc
import os
from typing import NoReturn

import torch

from fauxtensor import _engine
from fauxtensor._core.scopes import scopes


class Job(abc.ABC):
    recorder: _engine.Recorder

    def note(self, text: str) -> None:
        line = _engine.source_line()
        self.recorder.note(f"{line}: {text}" if line else text)

    @abc.abstractmethod
    def values_of(self, tensor: torch.Tensor) -> torch.Tensor:
        """A real tensor that stands for unknown values."""

    @abc.abstractmethod
    def lets_through(self, path: str | os.PathLike[str]) -> bool:
        """Whether a write to it is real."""

    @abc.abstractmethod
    def join_group(self, rank: int) -> None: ...

    @abc.abstractmethod
    def wait_for_mail(self, why: str) -> NoReturn:
        """This rank needs objects that another has not sent yet."""


def current_job() -> Job | None:
    """That of this thread's innermost mode, if it is a dry run."""
    owner = scopes.stack[-1].owner if scopes.stack else None
    return owner if isinstance(owner, Job) else None
