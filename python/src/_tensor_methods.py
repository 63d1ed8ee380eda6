"""Wraps the tensor methods that touch data without going through the dispatcher.

Real tensors take the original path.
"""

import functools
from collections.abc import Callable
from typing import Any, NoReturn

import torch

from fauxtensor import _engine
from fauxtensor._errors import DataDependentError

Method = Callable[..., Any]


def _override(name: str, for_fake: Method) -> None:
    """`for_fake` receives the original method, then its arguments."""
    original = getattr(torch.Tensor, name)

    @functools.wraps(original)
    def method(self: torch.Tensor, *args: object, **kwargs: object) -> object:
        if _engine.is_fake(self):
            return for_fake(original, self, *args, **kwargs)
        return original(self, *args, **kwargs)

    setattr(torch.Tensor, name, method)


def _refuse(original: Method, tensor: torch.Tensor, *_args: object, **_kwargs: object) -> NoReturn:
    raise DataDependentError(f"{original.__name__} reads data, and {tensor!r} has none")


def _repr(_original: Method, tensor: torch.Tensor, **_kwargs: object) -> str:
    return f"fake {_engine.describe(tensor)}"


def _format(original: Method, tensor: torch.Tensor, spec: str) -> object:
    return original(tensor, spec) if spec else repr(tensor)


def install() -> None:
    _override("__repr__", _repr)
    _override("__format__", _format)
    for name in ("tolist", "numpy", "data_ptr", "__dlpack__"):
        _override(name, _refuse)
