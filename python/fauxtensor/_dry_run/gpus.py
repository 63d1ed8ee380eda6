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


def _allocator(simulation: Simulation, device: Device) -> _engine.CachingAllocator:
    return simulation.recorder.allocator(index_of(device))


def _allocated(simulation: Simulation, device: Device = None) -> int:
    return _allocator(simulation, device).allocated.current


def _statistics(simulation: Simulation, device: Device = None) -> dict[str, int]:
    allocator = _allocator(simulation, device)
    statistics = {"num_alloc_retries": allocator.retries, "num_ooms": allocator.failures}
    for name in "allocated", "active", "reserved":
        level = allocator.reserved if name == "reserved" else allocator.allocated
        statistics[f"{name}_bytes.all.current"] = level.current
        statistics[f"{name}_bytes.all.peak"] = level.recent_peak
    return statistics


def _summary(simulation: Simulation, device: Device = None, abbreviated: bool = False) -> str:
    return "\n".join(
        f"{name}: {value:,}" for name, value in _statistics(simulation, device).items()
    )


def _free_and_total(simulation: Simulation, device: Device = None) -> tuple[int, int]:
    gpu = current_gpu()
    return max(
        gpu.usable_bytes - _allocator(simulation, device).reserved.current, 0
    ), gpu.total_bytes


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
    "cuda:memory_stats": _statistics,
    "accelerator:memory_stats": _statistics,
    "cuda:memory_summary": _summary,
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
    refine("torch.multiprocessing.reductions:reduce_tensor", _lend)
