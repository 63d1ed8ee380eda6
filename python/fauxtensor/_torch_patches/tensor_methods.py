"""The methods of tensors that go around the dispatcher."""

from collections.abc import Callable
from typing import Any, NoReturn

import torch
from torch.overrides import has_torch_function

from fauxtensor import _engine
from fauxtensor._core.assuming import assuming_mode
from fauxtensor._core.diversions import Function, When, divert
from fauxtensor._core.errors import DataDependentError
from fauxtensor._core.scopes import in_a_mode, run_for_real, run_in_a_mode
from fauxtensor._torch_patches.addresses import address_of
from fauxtensor._torch_patches.arrays import to_numpy
from fauxtensor._torch_patches.storages import Storage, bytes_of
from fauxtensor._torch_release import RELEASE

# Each becomes a symbol, which takes time and memory.
_MOST_UNKNOWN_ITEMS = 100_000


def _method(name: str, *, reads: bool = False) -> Callable[[Function], Function]:
    """Declares the method for fake tensors. One that `reads` a real tensor does that for real."""

    def declare(for_fake: Function) -> Function:
        def handle(original: Function, tensor: torch.Tensor, *args: Any, **kwargs: Any) -> object:
            if has_torch_function((tensor,)):
                # It calls the method again.
                return original(tensor, *args, **kwargs)
            if reads and not _engine.is_fake(tensor):
                tensor = _engine.latest(tensor)
            if _engine.is_fake(tensor):
                return for_fake(original, tensor, *args, **kwargs)
            if reads:
                return run_for_real(original, tensor, *args, **kwargs)
            return original(tensor, *args, **kwargs)

        when = When.FAKE_ARGUMENT | When.IN_FAKE_MODE if reads else When.FAKE_ARGUMENT
        divert(when, f"torch:Tensor.{name}")(handle)
        return for_fake

    return declare


@divert(When.FAKE_ARGUMENT | When.IN_FAKE_MODE, "torch._tensor_str:_str")
def _text(original: Function, tensor: torch.Tensor, **options: object) -> object:
    tensor = _engine.latest(tensor)
    if _engine.is_fake(tensor):
        return f"fake {_engine.describe(tensor)}"
    return run_for_real(original, tensor, **options)


@_method("__format__", reads=True)
def _format(original: Function, tensor: torch.Tensor, spec: str) -> object:
    known = tensor.dim() == 0 and _engine.read_values(tensor, lambda _: True)
    return (
        original(tensor, spec)
        if spec or known or (tensor.dim() == 0 and assuming_mode())
        else repr(tensor)
    )


@_method("tolist", reads=True)
def _tolist(original: Function, tensor: torch.Tensor) -> object:
    if tensor.dim() == 0:
        return tensor.item()
    if (values := _engine.read_values(tensor, original)) is not None:
        return values
    if (assuming := assuming_mode()) is not None:
        return run_for_real(original, assuming.values_of(tensor))
    if tensor.numel() > _MOST_UNKNOWN_ITEMS:
        raise DataDependentError(
            f"tolist of {tensor!r} needs its values, which a fake tensor does not have; "
            f"at most {_MOST_UNKNOWN_ITEMS:,} items can become symbols"
        )
    # Each item is a symbol, or else raises the error.
    with torch._C._AutoDispatchBelowADInplaceOrView():
        return [_tolist(original, tensor[i]) for i in range(len(tensor))]


@_method("numpy", reads=True)
def _numpy(_original: Function, tensor: torch.Tensor, *, force: bool = False) -> object:
    return to_numpy(tensor, force=force)


@_method("__dlpack__", reads=True)
def _dlpack(_original: Function, tensor: torch.Tensor, **_options: object) -> NoReturn:
    _engine.refuse_data(f" (in __dlpack__ of {tensor!r})")


@_method("data_ptr")
def _data_ptr(_original: Function, tensor: torch.Tensor) -> object:
    start = address_of(tensor.untyped_storage())
    return start + int(tensor.storage_offset()) * tensor.itemsize if start and tensor.numel() else 0


@_method("new_tensor")
def _new_tensor(_original: Function, tensor: torch.Tensor, data: object, **options: Any) -> object:
    given = {name: value for name, value in options.items() if value is not None}
    with in_a_mode():
        return torch.tensor(data, **{"dtype": tensor.dtype, "device": tensor.device, **given})


@_method("new")
def _new(original: Function, tensor: torch.Tensor, *args: Any, **options: Any) -> object:
    device = torch.device(options.get("device") or tensor.device)
    if device.type != tensor.device.type:
        raise RuntimeError(f"new of a tensor on {tensor.device} cannot take the device {device}")
    first = args[0] if len(args) == 1 else None
    with in_a_mode():
        if tensor.is_sparse and len(args) > 1 and isinstance(args[0], torch.Tensor):
            return torch.sparse_coo_tensor(*args, device=device, check_invariants=False)
        if isinstance(first, torch.Tensor):
            if first.type() != tensor.type():
                raise TypeError(f"new of a {tensor.type()} cannot take a {first.type()}")
            return first[...]
        if isinstance(first, Storage | torch.TypedStorage):
            return tensor.new_empty(0).set_(first)
        if hasattr(first, "__len__") and not isinstance(first, torch.Size):
            return _new_tensor(original, tensor, first, **options)
        sizes = first if isinstance(first, torch.Size) else options.pop("size", args or (0,))
        return tensor.new_empty(sizes, **options)


@divert(When.FAKE_ARGUMENT, "torch:FloatTensor.__class__.__instancecheck__")
def _is_of_legacy_type(_original: Function, kind: Any, value: object) -> bool:
    if not isinstance(value, torch.Tensor):
        return False
    wanted = (kind.dtype, kind.layout, "cuda" if kind.is_cuda else "cpu")
    return (value.dtype, value.layout, value.device.type) == wanted


@divert(When.FAKE_ARGUMENT, "torch:Tensor.set_")
def _set(original: Function, tensor: torch.Tensor, *args: object, **kwargs: object) -> object:
    if not _engine.is_fake(tensor) and any(
        isinstance(each, Storage | torch.TypedStorage) for each in args
    ):
        raise RuntimeError("set_ would give a real tensor a fake storage; make it in a FakeMode")
    return original(tensor, *args, **kwargs)


@divert(When.FAKE_ARGUMENT, "torch:asarray")
def _as_array(original: Function, data: object, /, **options: object) -> object:
    with in_a_mode():
        return original(bytes_of(data) if isinstance(data, Storage) else data, **options)


# On their way, these make a real tensor or storage, or start the real CUDA.
divert(
    When.FAKE_ARGUMENT_WITHOUT_MODE,
    *(f"torch:Tensor.{name}" for name in ("__deepcopy__", "to", "cuda", "pin_memory", "type_as")),
    *(f"torch:Tensor.new_{kind}" for kind in ("empty", "zeros", "ones", "full")),
    *(f"torch:{kind}_like" for kind in ("empty", "zeros", "ones", "full", "rand", "randn")),
)(run_in_a_mode)


@divert(When.FAKE_ARGUMENT, "torch._C:_has_storage_data", only_if=RELEASE >= (2, 16))
def _has_data(_original: Function, tensor: torch.Tensor) -> bool:
    """Or `deepcopy` would take a subclass for a wrapper."""
    return torch._C._has_storage(tensor) and tensor.untyped_storage().nbytes() > 0


@divert(When.FAKE_ARGUMENT, "torch._C:_is_fake_tensor", only_if=RELEASE >= (2, 14))
def _is_fake_of_pytorch(_original: Function, _tensor: object) -> bool:
    """Later releases take any tensor with the Fake key for one of their own."""
    return False
