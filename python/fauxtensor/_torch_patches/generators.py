"""The default generators of fake CUDA. They keep a seed and an offset, and draw nothing."""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch

from fauxtensor import _engine
from fauxtensor._core.diversions import Function, When, divert, while_modes_are_open
from fauxtensor._core.errors import DataDependentError
from fauxtensor._core.scopes import run_for_real
from fauxtensor._torch_patches.cuda import index_of, stand_in

_by_device: dict[int, torch.Generator] = {}
# The seeds that all devices were given, for those that have no generator yet.
_seeds_of_all: list[int] = []


def _default(device: torch.types.Device = None) -> torch.Generator:
    index = index_of(device)
    if index not in _by_device:
        seed = _seeds_of_all[-1] if _seeds_of_all else torch.initial_seed()
        _by_device[index] = torch.Generator(torch.device("cuda", index)).manual_seed(seed)
    return _by_device[index]


class _DefaultGenerators(tuple[torch.Generator, ...]):
    """Other threads find the real ones in it."""

    def __getitem__(self, index: Any) -> Any:
        return _default(index) if _engine.in_fake_mode() else super().__getitem__(index)

    def __len__(self) -> int:
        return torch.cuda.device_count() if _engine.in_fake_mode() else super().__len__()

    def __iter__(self) -> Iterator[torch.Generator]:
        return (self[index] for index in range(len(self)))


@while_modes_are_open
@contextlib.contextmanager
def _stand_in_for_defaults() -> Iterator[None]:
    real = torch.cuda.default_generators
    own: Any = _DefaultGenerators(real)
    torch.cuda.default_generators = own
    try:
        yield
    finally:
        _by_device.clear()
        _seeds_of_all.clear()
        # The real CUDA sets it when it starts.
        if torch.cuda.default_generators is own:
            torch.cuda.default_generators = real


@divert(When.IN_FAKE_MODE, "torch.cuda:manual_seed")
def _manual_seed(original: Function, seed: int) -> None:
    _default().manual_seed(int(seed))
    run_for_real(original, seed)


@divert(When.IN_FAKE_MODE, "torch.cuda:manual_seed_all")
def _manual_seed_all(original: Function, seed: int) -> None:
    _seeds_of_all[:] = [int(seed)]
    for generator in _by_device.values():
        generator.manual_seed(int(seed))
    run_for_real(original, seed)


@stand_in("cuda:seed", "cuda:seed_all")
def _seed() -> None:
    _default().seed()


@stand_in("cuda:initial_seed")
def _initial_seed() -> int:
    return _default().initial_seed()


@stand_in("cuda:get_rng_state")
def _get_rng_state(device: torch.types.Device = None) -> torch.Tensor:
    return _default(device).get_state()


@stand_in("cuda:set_rng_state")
def _set_rng_state(new_state: torch.Tensor, device: torch.types.Device = None) -> None:
    # No draw depends on the state, so one with unknown values does no harm.
    with contextlib.suppress(DataDependentError):
        _default(device).set_state(new_state)
