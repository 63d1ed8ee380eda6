"""What torch.cuda says of a dry run's GPUs. Their memory is that of the simulated allocator."""

import os
from typing import Any

import torch

from fauxtensor import _engine, _pickling
from fauxtensor._core.diversions import Function, refine
from fauxtensor._dry_run import snapshot
from fauxtensor._dry_run.simulation import Simulation, current_simulation, in_dry_runs
from fauxtensor._torch_patches.cached_answers import note_caching_callers
from fauxtensor._torch_patches.cuda import current_gpu, index_of

Device = torch.types.Device
# In the order of CachingAllocator::Statistic.
_STATISTICS = ["allocation", "segment", "active", "inactive_split"]
_STATISTICS += [
    f"{n}_bytes" for n in ("allocated", "reserved", "active", "inactive_split", "requested")
]
_POOLS = ("all", "small_pool", "large_pool")


def _allocator(simulation: Simulation, device: Device) -> _engine.CachingAllocator:
    return simulation.recorder.allocator(index_of(device))


def _allocated(simulation: Simulation, device: Device = None) -> int:
    return _allocator(simulation, device).allocated.current


def _level(level: _engine.Level) -> dict[str, int]:
    sums = {"allocated": level.added, "freed": level.removed}
    return {"current": level.current, "peak": level.recent_peak, **sums}


def _statistics(simulation: Simulation, device: Device = None) -> dict[str, Any]:
    allocator = _allocator(simulation, device)
    statistics: dict[str, Any] = {
        name: dict(zip(_POOLS, map(_level, levels), strict=True))
        for name, levels in zip(_STATISTICS, allocator.statistics, strict=True)
    }
    segments, none = statistics["segment"]["all"], dict.fromkeys(_level(allocator.reserved), 0)
    return statistics | {
        "num_alloc_retries": allocator.retries,
        "num_ooms": allocator.failures,
        "num_device_alloc": segments["allocated"],
        "num_device_free": segments["freed"],
        "num_sync_all_streams": allocator.retries,
        "max_split_size": -1,
        "oversize_allocations": none,
        "oversize_segments": none,
    }


def _flat_statistics(_simulation: Simulation, device: Device = None) -> dict[str, Any]:
    return torch.cuda.memory_stats(device)


def _free_and_total(simulation: Simulation, device: Device = None) -> tuple[int, int]:
    gpu, outside = current_gpu(), simulation.recorder.outside_bytes(index_of(device))
    free = gpu.usable_bytes - outside - _allocator(simulation, device).reserved.current
    return max(free, 0), gpu.total_bytes


def _set_fraction(simulation: Simulation, fraction: float, index: int) -> None:
    simulation.recorder.set_fraction(index, fraction)


def _fraction(simulation: Simulation, device: Device = None) -> float:
    return simulation.recorder.fraction(index_of(device))


def _change_settings(simulation: Simulation, text: str) -> None:
    simulation.recorder.change_settings(text)


def _reset_sums(simulation: Simulation, device: Device = None) -> None:
    _allocator(simulation, device).reset_sums()


def _segments(simulation: Simulation, *_args: object, **_options: object) -> object:
    return snapshot.of(simulation.recorder)["segments"]


def _reset_peaks(simulation: Simulation, device: Device = None) -> None:
    _allocator(simulation, device).reset_peaks()


def _empty_cache(simulation: Simulation) -> None:
    simulation.recorder.release_cached()


def _take_snapshot(
    simulation: Simulation, device: Device = None, **_options: object
) -> dict[str, Any]:
    _allocator(simulation, device)
    return snapshot.of(simulation.recorder)


def _device_count(_simulation: Simulation) -> int:
    note_caching_callers()
    return int(os.environ.get("LOCAL_WORLD_SIZE", "1"))


class _Lent(_pickling.Stored):
    """A GPU's memory, which another process maps and does not allocate."""

    def __reduce__(self) -> tuple[Function, tuple[object, ...]]:
        return _borrow_storage, super().__reduce__()[1]


def _borrow_storage(*arguments: Any) -> _pickling.Stored:
    if (simulation := current_simulation()) is None:
        return _pickling.rebuild_storage(*arguments)
    simulation.recorder.set_borrowing(True)
    try:
        return _pickling.rebuild_storage(*arguments)
    finally:
        simulation.recorder.set_borrowing(False)


def _lend(original: Function, tensor: torch.Tensor) -> object:
    rebuild, arguments = original(tensor)
    if rebuild is _pickling.rebuild_tensor and tensor.is_cuda:
        arguments = (_Lent(arguments[0].storage), *arguments[1:])
    return rebuild, arguments


_ANSWERS: dict[str, Function] = {
    "cuda:memory_allocated": _allocated,
    "accelerator:memory_allocated": _allocated,
    "cuda:memory_stats_as_nested_dict": _statistics,
    "accelerator:memory_stats": _flat_statistics,
    "cuda:reset_accumulated_memory_stats": _reset_sums,
    "accelerator:reset_accumulated_memory_stats": _reset_sums,
    "cuda:get_per_process_memory_fraction": _fraction,
    "_C:_accelerator_setAllocatorSettings": _change_settings,
    "cuda:memory_snapshot": _segments,
    "cuda:mem_get_info": _free_and_total,
    "accelerator:get_memory_info": _free_and_total,
    "cuda:reset_peak_memory_stats": _reset_peaks,
    "accelerator:reset_peak_memory_stats": _reset_peaks,
    "cuda:empty_cache": _empty_cache,
    "accelerator:empty_cache": _empty_cache,
    "cuda:memory._snapshot": _take_snapshot,
    "cuda:device_count": _device_count,
}


def declare_patches() -> None:
    for target, answer in _ANSWERS.items():
        refine(f"torch.{target}", in_dry_runs(answer))
    if torch.backends.cuda.is_built():
        refine("torch._C:_cuda_setMemoryFraction", in_dry_runs(_set_fraction))
    refine("torch.multiprocessing.reductions:reduce_tensor", _lend)
