"""Twins of the fake tensors of PyTorch's FakeTensorMode."""

import weakref
from typing import Any

import torch
from torch.utils.weak import WeakIdKeyDictionary

from fauxtensor import _engine


class _Memo:
    def __init__(self) -> None:
        self.tensors = WeakIdKeyDictionary()
        self.storages = WeakIdKeyDictionary()


_memos: weakref.WeakKeyDictionary[Any, _Memo] = weakref.WeakKeyDictionary()


def is_fake_of_pytorch(tensor: torch.Tensor) -> bool:
    return isinstance(tensor, torch._subclasses.FakeTensor)


def _layout(tensor: torch.Tensor) -> str:
    """As text, since to compare symbols would guard them."""
    return str((tensor.shape, tensor.stride(), tensor.storage_offset(), tensor.requires_grad))


def twin_of(mode: Any, tensor: torch.Tensor) -> torch.Tensor:
    """The twin in a FakeMode. It keeps the symbols, aliasing, base, leafness and gradient."""
    if tensor.layout != torch.strided:
        raise NotImplementedError(f"from_tensor cannot take PyTorch's fake {tensor.layout} tensors")
    memo = _memos.setdefault(mode, _Memo())
    layout, twin = memo.tensors.get(tensor, (None, None))
    if layout != _layout(tensor):
        twin = _new_twin(mode, memo, tensor)
        memo.tensors[tensor] = _layout(tensor), twin
    assert isinstance(twin, torch.Tensor)
    return twin


def _new_twin(mode: Any, memo: _Memo, tensor: torch.Tensor) -> torch.Tensor:
    base = tensor._base
    if base is not None and _is_plain_view(tensor, base):
        with mode, torch.enable_grad():
            view = tensor.shape, tensor.stride(), tensor.storage_offset()
            return twin_of(mode, base).as_strided(*view)
    storage = tensor.untyped_storage()
    with mode, torch.inference_mode(tensor.is_inference()):
        twin = _engine.twin_of_pytorch(tensor, memo.storages.get(storage))
        memo.storages.setdefault(storage, twin.detach())
        twin.requires_grad_(tensor.requires_grad)
        if not tensor.is_leaf:
            reason = "backward cannot pass a twin of one of PyTorch's fake tensors"
            with torch.enable_grad():
                return torch._C._functions.DelayedError(reason, 1)(twin)
        if tensor.grad is not None:
            twin.grad = twin_of(mode, tensor.grad)
    if isinstance(tensor, torch.nn.Parameter):
        twin.__class__ = torch.nn.Parameter
    return twin


def _is_plain_view(view: torch.Tensor, base: torch.Tensor) -> bool:
    def kind(tensor: torch.Tensor) -> object:
        return tensor.dtype, tensor.requires_grad, tensor.is_conj(), tensor.is_neg()

    return kind(view) == kind(base)
