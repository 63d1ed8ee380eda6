"""The memory queries of torch.cuda, as far as a mode with no simulated allocator knows."""

from typing import NoReturn

import torch

from fauxtensor import _engine
from fauxtensor._core.errors import UnsupportedOperatorError
from fauxtensor._torch_patches.cuda import current_gpu, index_of, stand_in


@stand_in("cuda:memory_allocated", "accelerator:memory_allocated")
def _allocated(device: torch.types.Device = None) -> int:
    recorder = _engine.Recorder()
    recorder.stop()
    return recorder.live_bytes(torch.device("cuda", index_of(device)))


@stand_in("cuda:mem_get_info", "accelerator:get_memory_info")
def _free_and_total(device: torch.types.Device = None) -> tuple[int, int]:
    gpu = current_gpu()
    return max(gpu.usable_bytes - _allocated(device), 0), gpu.total_bytes


@stand_in("cuda:device_memory_used")
def _used(device: torch.types.Device = None) -> int:
    free, total = torch.cuda.mem_get_info(device)
    return total - free


@stand_in("cuda:get_per_process_memory_fraction")
def _fraction(device: torch.types.Device = None) -> float:
    return 1.0


@stand_in("cuda:memory_stats_as_nested_dict", "accelerator:memory_stats", "cuda:memory._snapshot")
@stand_in("cuda:memory_snapshot")
def _refuse(*_args: object, **_kwargs: object) -> NoReturn:
    raise UnsupportedOperatorError(
        "a FakeMode knows only memory_allocated; use fauxtensor.dry_run for the other figures"
    )


@stand_in(
    *(
        f"{module}:{name}"
        for module in ("cuda", "accelerator")
        for name in ("empty_cache", "reset_peak_memory_stats", "reset_accumulated_memory_stats")
    ),
    "cuda:memory._record_memory_history",
)
@stand_in("_C:_cuda_setMemoryFraction", only_if=torch.backends.cuda.is_built())
@stand_in("_C:_accelerator_setAllocatorSettings")
def _nothing(*_args: object, **_kwargs: object) -> None:
    return None
