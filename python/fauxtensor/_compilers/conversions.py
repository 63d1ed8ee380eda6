"""Moves fake tensors of other kinds into one of PyTorch's fake modes, with their aliasing."""

from typing import Any

import torch
from torch._subclasses import fake_tensor

# From release 2.16, FakeTensorMode() gives one of these if CPP_FAKETENSOR is 1.
CPP_MODE: Any = getattr(fake_tensor, "CppFakeTensorMode", None)


def python_mode(**options: Any) -> fake_tensor.FakeTensorMode:
    """The kind whose calls Faux can answer."""
    mode = object.__new__(fake_tensor.FakeTensorMode)
    mode.__init__(**options)  # type: ignore[misc]
    return mode


def is_fake_of_cpp_mode(tensor: torch.Tensor) -> bool:
    return type(fake_tensor.maybe_get_fake_mode(tensor)) is CPP_MODE


class Conversions:
    """A tensor that is converted back gets the storage that its kin came from."""

    def __init__(self) -> None:
        self._storages: dict[torch.UntypedStorage, torch.UntypedStorage] = {}

    def to_mode(self, mode: Any, tensor: torch.Tensor) -> torch.Tensor:
        with fake_tensor.unset_fake_temporarily():
            layout = tensor.storage_offset(), tensor.shape, tensor.stride()
            storage, device = tensor.untyped_storage(), tensor.device
        with mode:
            if storage not in self._storages:
                whole = torch.empty(storage.nbytes(), dtype=torch.uint8, device=device)
                self._storages[storage] = whole.untyped_storage()
                self._storages[whole.untyped_storage()] = storage
            twin = torch.empty(0, dtype=tensor.dtype, device=device)
            twin.set_(self._storages[storage], *layout)
        torch._C._set_conj(twin, tensor.is_conj())
        torch._C._set_neg(twin, tensor.is_neg())
        return twin.requires_grad_(tensor.requires_grad)
