"""What PyTorch itself reads stays real inside a mode: random states, shuffles and buffers."""

import itertools
from collections.abc import Iterator
from typing import Any

import torch

from fauxtensor import _engine
from fauxtensor._core.diversions import Function, When, divert
from fauxtensor._core.scopes import run_for_real, suspend


def _with_values(value: object) -> object:
    """A real copy of a fake tensor, whose values must be known."""
    if not isinstance(value, torch.Tensor):
        return value
    tensor = _engine.latest(value)
    if not _engine.is_fake(tensor):
        return tensor
    real = _engine.read_values(tensor, torch.Tensor.clone)
    if real is None:
        _engine.refuse_data(f" (PyTorch itself reads the values of {tensor!r} here)")
    return real


@divert(When.IN_FAKE_MODE, "torch:Generator.get_state")
def _get_state(original: Function, generator: torch.Generator) -> object:
    state: Any = run_for_real(original, generator)
    _engine.welcome(state.untyped_storage(), True)
    return state


@divert(When.IN_FAKE_MODE, "torch:frombuffer")
def _over_buffer(original: Function, /, *args: object, **kwargs: object) -> object:
    tensor: Any = run_for_real(original, *args, **kwargs)
    _engine.welcome(tensor.untyped_storage(), False)
    return tensor


@divert(When.IN_FAKE_MODE | When.FAKE_ARGUMENT, "torch:Generator.set_state")
@divert(When.IN_FAKE_MODE, "torch.utils.data:WeightedRandomSampler.__init__")
def _on_values(original: Function, /, *args: object, **kwargs: object) -> object:
    named = {name: _with_values(value) for name, value in kwargs.items()}
    return run_for_real(original, *map(_with_values, args), **named)


divert(When.IN_FAKE_MODE, "torch.utils.data:random_split")(run_for_real)


@divert(
    When.IN_FAKE_MODE,
    "torch.utils.data:RandomSampler.__iter__",
    "torch.utils.data:SubsetRandomSampler.__iter__",
    "torch.utils.data:WeightedRandomSampler.__iter__",
    "torch.utils.data:DistributedSampler.__iter__",
)
def _sample(original: Function, sampler: object) -> Iterator[object]:
    with suspend():
        indices = original(sampler)
    while True:
        with suspend():
            some = list(itertools.islice(indices, 1024))
        if not some:
            return
        yield from some
