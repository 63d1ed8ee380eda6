"""A DataLoader with workers pins its batches on a thread of its own, which is in no mode."""

from typing import Any

from torch.utils.data._utils.pin_memory import pin_memory

from fauxtensor._core.diversions import Function, When, divert

_LOADERS = "torch.utils.data.dataloader"


@divert(When.IN_FAKE_MODE, f"{_LOADERS}:_BaseDataLoaderIter.__init__")
def _start(original: Function, batches: Any, loader: Any) -> None:
    original(batches, loader)
    batches._pins_on_arrival = batches._pin_memory and loader.num_workers > 0
    batches._pin_memory = batches._pin_memory and not batches._pins_on_arrival


@divert(When.IN_FAKE_MODE, f"{_LOADERS}:_MultiProcessingDataLoaderIter._next_data")
def _next_batch(original: Function, batches: object) -> object:
    batch = original(batches)
    return pin_memory(batch) if getattr(batches, "_pins_on_arrival", False) else batch
