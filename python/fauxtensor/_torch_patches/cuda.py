"""Stands in for the functions of torch.cuda that ask the driver, while the thread is in a mode."""

import types
import uuid
from collections.abc import Callable
from typing import Any, TypeVar

import torch

from fauxtensor import _engine
from fauxtensor._core.diversions import Function, When, divert
from fauxtensor._torch_patches.cached_answers import note_caching_callers

_StandIn = TypeVar("_StandIn", bound=Function)
# From each capability on: the threads and the KiB of shared memory of a multiprocessor.
_LIMITS = {70: (2048, 96), 75: (1024, 64), 80: (2048, 164), 86: (1536, 100), 90: (2048, 228)}
_LIMITS[120] = _LIMITS[86]
_SENSORS = ("utilization", "memory_usage", "temperature", "power_draw", "clock_rate")


def stand_in(*targets: str, only_if: bool = True) -> Callable[[_StandIn], _StandIn]:
    """A decorator for what runs in place of functions such as "cuda:set_device"."""

    def declare(function: _StandIn) -> _StandIn:
        def handle(_original: Function, /, *args: object, **kwargs: object) -> object:
            return function(*args, **kwargs)

        in_torch = (f"torch.{each}" for each in targets)
        divert(When.IN_FAKE_MODE | When.REPLACED, *in_torch, only_if=only_if)(handle)
        return function

    return declare


@stand_in("cuda:current_device", "accelerator:current_device_index")
def _current_device() -> int:
    return _engine.exchange_cuda_device(-1)


def index_of(device: torch.types.Device) -> int:
    index: int = torch.cuda._utils._get_device_index(device, optional=True)
    return index


@stand_in("cuda:_exchange_device", "cuda:_maybe_exchange_device")
def _exchange_device(index: int) -> int:
    _engine.require_cuda_init()
    return _engine.exchange_cuda_device(index) if index >= 0 else -1


@stand_in("cuda:set_device", "accelerator:set_device_index")
def _set_device(device: torch.types.Device) -> None:
    _exchange_device(torch.cuda._utils._get_device_index(device))


class _StillUninitialized:
    """torch notes for all threads that CUDA has started, and then drops this result."""

    def __del__(self) -> None:
        _engine.require_cuda_init()


@stand_in("cuda:_lazy_init")
def _lazy_init() -> object:
    # torch.tensor takes "cuda" for "cuda:0" unless the note stands.
    return _StillUninitialized() if _current_device() == 0 else None


def current_gpu() -> _engine.Gpu:
    return _engine.Gpu.of(_engine.device_profile())


class DeviceProperties(types.SimpleNamespace):
    """torch.compile takes it for a constant, as it does the real one."""


@stand_in("cuda:get_device_properties")
def _properties(device: torch.types.Device = None) -> object:
    note_caching_callers()
    profile, gpu = _engine.device_profile(), current_gpu()
    major, minor = divmod(profile.capability, 10)
    name = f"Faux {profile.model.upper() or f'sm_{major}{minor}'}"
    threads, shared = _LIMITS[max((c for c in _LIMITS if c <= profile.capability), default=70)]
    return DeviceProperties(
        name=name,
        major=major,
        minor=minor,
        total_memory=gpu.total_bytes,
        multi_processor_count=gpu.multiprocessors,
        memory_clock_rate=1000 * gpu.memory_megahertz,
        memory_bus_width=gpu.memory_bus_bits,
        warp_size=32,
        is_integrated=0,
        is_multi_gpu_board=0,
        L2_cache_size=gpu.cache_mebibytes << 20,
        uuid=str(uuid.UUID(int=index_of(device))),
        gcnArchName=name,
        pci_bus_id=index_of(device),
        pci_device_id=0,
        pci_domain_id=0,
        max_threads_per_block=1024,
        max_threads_per_multi_processor=threads,
        regs_per_multiprocessor=65536,
        shared_memory_per_block=48 << 10,
        shared_memory_per_block_optin=(shared - (major >= 8)) << 10,
        shared_memory_per_multiprocessor=shared << 10,
    )


@stand_in("cuda:ipc_collect", "cuda:_sleep", "cuda:set_sync_debug_mode")
@stand_in("cuda.profiler:start", "cuda.profiler:stop")
def _nothing(*_args: object, **_kwargs: object) -> None:
    return None


@stand_in(*(f"cuda:{name}" for name in _SENSORS), "cuda:current_blas_handle")
def _zero(device: torch.types.Device = None) -> int:
    return 0


@stand_in("cuda:can_device_access_peer")
def _reaches_peer(device: torch.types.Device, peer_device: torch.types.Device) -> bool:
    return current_gpu().nvlink_gigabytes > 0 and index_of(device) != index_of(peer_device)


@divert(When.IN_FAKE_MODE, "torch:tensor")
def _literal(original: Function, /, *args: object, **options: Any) -> object:
    """It would start CUDA, and pin real memory."""
    if options.get("pin_memory") is True:
        return original(*args, **options | {"pin_memory": False}).pin_memory()
    return original(*args, **options)


@stand_in("cuda:is_available")
def _is_available() -> bool:
    note_caching_callers()
    return True


@stand_in("cuda:device_count")
def _device_count() -> int:
    note_caching_callers()
    # Any index works, but libraries would spread their work over a larger count.
    return 1
