"""Lets torch.export.save write a program whose weights are fake."""

import functools

import torch

from fauxtensor._core import diversions
from fauxtensor._core.diversions import Function, When, divert
from fauxtensor._core.scopes import run_for_real


@functools.cache
def _divert_the_writer() -> None:
    """Its module takes seconds to import, so only a program that exports pays for it."""

    @divert(
        When.FAKE_ARGUMENT,
        "torch.export.pt2_archive._package:_get_raw_tensor_bytes",
    )
    def no_bytes(_original: Function, _weight: torch.Tensor) -> bytes:
        return b""

    diversions.install()


@divert(When.ALWAYS, "torch.export:export")
def _export(original: Function, /, *args: object, **kwargs: object) -> object:
    _divert_the_writer()
    return original(*args, **kwargs)


@divert(When.ALWAYS, "torch.export:save")
def _save(original: Function, /, *args: object, **kwargs: object) -> object:
    """A program's literals are real, and are written with their values."""
    _divert_the_writer()
    return run_for_real(original, *args, **kwargs)
