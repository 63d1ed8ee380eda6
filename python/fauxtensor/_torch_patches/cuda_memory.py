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


@stand_in(
    "cuda:memory_stats", "accelerator:memory_stats", "cuda:memory_summary", "cuda:memory._snapshot"
)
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
def _nothing(*_args: object, **_kwargs: object) -> None:
    return None
