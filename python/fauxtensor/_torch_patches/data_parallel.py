"""DataParallel copies between GPUs in C++ code that asks the driver for streams."""

from collections.abc import Sequence

import torch

from fauxtensor._torch_patches.cuda import stand_in

Tensors = Sequence[torch.Tensor]
_HAS_CUDA = torch.backends.cuda.is_built()


def _gpu(index: int) -> torch.device:
    return torch.device("cuda", index)


@stand_in("_C:_broadcast", only_if=_HAS_CUDA)
def _broadcast(tensor: torch.Tensor, devices: Sequence[int]) -> Tensors:
    return [tensor.to(_gpu(index)) for index in devices]


@stand_in("_C:_broadcast_coalesced", only_if=_HAS_CUDA)
def _broadcast_all(tensors: Tensors, devices: Sequence[int], _buffer_size: int) -> list[Tensors]:
    if any(tensor.device != _gpu(devices[0]) for tensor in tensors):
        raise RuntimeError(f"all tensors must be on the first of the GPUs {list(devices)}")
    return [[tensor.to(_gpu(index)) for tensor in tensors] for index in devices]


@stand_in("_C:_scatter", only_if=_HAS_CUDA)
def _scatter(
    tensor: torch.Tensor,
    devices: Sequence[int],
    sizes: list[int] | None,
    dim: int,
    _streams: object,
) -> Tensors:
    parts = tensor.chunk(len(devices), dim) if sizes is None else torch.split(tensor, sizes, dim)
    return [part.to(_gpu(index)) for part, index in zip(parts, devices, strict=False)]


@stand_in("_C:_gather", only_if=_HAS_CUDA)
def _gather(tensors: Tensors, dim: int, destination: int) -> torch.Tensor:
    device = torch.device("cpu") if destination == -1 else _gpu(destination)
    layout = torch.cat([tensor.to("meta") for tensor in tensors], dim)
    whole = torch.empty_like(layout, device=device)
    for part, tensor in zip(
        torch.split(whole, [t.size(dim) for t in tensors], dim), tensors, strict=True
    ):
        part.copy_(tensor)
    return whole


stand_in("cuda.nccl:is_available")(lambda tensors: False)
