"""Tells when a model works on a GPU while some of its weights lie elsewhere."""

import torch

from fauxtensor import _engine


def _own_bytes(parameter: torch.Tensor) -> int:
    """A DTensor has only its shard."""
    local = getattr(parameter, "_local_tensor", parameter)
    return 0 if torch.nn.parameter.is_lazy(parameter) else local.numel() * local.element_size()


class Offloading:
    def __init__(self, recorder: _engine.Recorder) -> None:
        self._recorder = recorder
        self._offloaded = self._elsewhere = self._allocated_before = 0

    def _allocated_so_far(self) -> int:
        return sum(
            self._recorder.allocator(i).allocated.added for i in self._recorder.gpu_indices()
        )

    def see_model(self, model: torch.nn.Module) -> None:
        """Before its first call."""
        parameters = torch.nn.Module.named_parameters(model)
        self._elsewhere = sum(_own_bytes(each) for _, each in parameters if not each.is_cuda)
        self._allocated_before = self._allocated_so_far()

    def see_result(self) -> None:
        if self._elsewhere and self._allocated_so_far() > self._allocated_before:
            self._offloaded += self._elsewhere
        self._elsewhere = 0

    def remarks(self) -> list[str]:
        text = f"{_engine.bytes_text(self._offloaded)} of its weights are offloaded from the GPU."
        return [text] if self._offloaded else []
