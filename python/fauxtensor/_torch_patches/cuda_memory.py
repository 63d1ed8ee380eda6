"""The memory queries of torch.cuda. A dry run answers them from its simulated allocator."""

from typing import Any

import torch

from fauxtensor import _engine
from fauxtensor._core.errors import UnsupportedOperatorError
from fauxtensor._core.job import current_job
from fauxtensor._torch_patches import snapshot
from fauxtensor._torch_patches.cuda import current_gpu, index_of, stand_in

Device = torch.types.Device


def _allocator(device: Device) -> _engine.CachingAllocator | None:
    job = current_job()
    return None if job is None else job.recorder.allocator(index_of(device))


def _simulated(device: Device) -> _engine.CachingAllocator:
    if (allocator := _allocator(device)) is None:
        raise UnsupportedOperatorError(
            "a FakeMode knows only memory_allocated; use fauxtensor.dry_run for the other figures"
        )
    return allocator


@stand_in("cuda:memory_allocated", "accelerator:memory_allocated")
def _allocated(device: Device = None) -> int:
    if (allocator := _allocator(device)) is not None:
        return allocator.allocated.current
    recorder = _engine.Recorder()
    recorder.stop()
    return recorder.live_bytes(torch.device("cuda", index_of(device)))


@stand_in("cuda:memory_stats", "accelerator:memory_stats")
def _statistics(device: Device = None) -> dict[str, int]:
    allocator = _simulated(device)
    statistics = {"num_alloc_retries": allocator.retries, "num_ooms": allocator.failures}
    for name in "allocated", "active", "reserved":
        level = allocator.reserved if name == "reserved" else allocator.allocated
        statistics[f"{name}_bytes.all.current"] = level.current
        statistics[f"{name}_bytes.all.peak"] = level.recent_peak
    return statistics


@stand_in("cuda:memory_summary")
def _summary(device: Device = None, abbreviated: bool = False) -> str:
    return "\n".join(f"{name}: {value:,}" for name, value in _statistics(device).items())


@stand_in("cuda:mem_get_info", "accelerator:get_memory_info")
def _free_and_total(device: Device = None) -> tuple[int, int]:
    allocator, gpu = _allocator(device), current_gpu()
    used = _allocated(device) if allocator is None else allocator.reserved.current
    return max(gpu.usable_bytes - used, 0), gpu.total_bytes


@stand_in("cuda:reset_peak_memory_stats", "accelerator:reset_peak_memory_stats")
def _reset_peaks(device: Device = None) -> None:
    if (allocator := _allocator(device)) is not None:
        allocator.reset_peaks()


@stand_in("cuda:empty_cache", "accelerator:empty_cache")
def _empty_cache() -> None:
    if (job := current_job()) is not None:
        job.recorder.release_cached()


@stand_in("cuda:memory._snapshot")
def _take_snapshot(device: Device = None, **_options: object) -> dict[str, Any]:
    _simulated(device)
    job: Any = current_job()
    return snapshot.of(job.recorder)


@stand_in(
    "cuda:reset_accumulated_memory_stats",
    "accelerator:reset_accumulated_memory_stats",
    "cuda:memory._record_memory_history",
)
def _nothing(*_args: object, **_kwargs: object) -> None:
    return None
