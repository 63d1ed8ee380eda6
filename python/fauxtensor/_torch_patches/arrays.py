"""NumPy arrays of the known values of fake tensors."""

from typing import Any

import torch

from fauxtensor import _engine
from fauxtensor._core.assuming import assuming_mode
from fauxtensor._core.scopes import suspend, unseen_fake_calls


def to_numpy(tensor: torch.Tensor, *, force: bool = False) -> Any:
    """Tensor.numpy for a fake tensor. The array shares its values, as a real tensor's does."""
    array = _engine.array_of(tensor, force)
    if array is None and (assuming := assuming_mode()) is not None:
        values = assuming.values_of(tensor)
        # A loader may fill the array, and then reads the tensor.
        if tensor.is_cpu and tensor.is_contiguous() and not tensor.requires_grad:
            with unseen_fake_calls():
                tensor.data.copy_(torch.ops.aten.lift_fresh(values))
            if (array := _engine.array_of(tensor, force)) is not None:
                return array
        with suspend():
            return values.numpy()
    if array is None:
        _engine.refuse_data(f" (in numpy of {tensor!r})")
    return array
