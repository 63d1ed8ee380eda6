"""A fake tensor pickles as its metadata, and loads back as a fake tensor.

Files name `rebuild_storage` and `rebuild_tensor`, so those keep their names and their arguments.
"""

import functools
import weakref
from typing import Any

import torch

from fauxtensor import _engine
from fauxtensor._core.diversions import Function, When, divert, install
from fauxtensor._core.errors import UnsupportedOperatorError
from fauxtensor._core.scopes import run_for_real, unseen_fake_calls
from fauxtensor._torch_patches import storages
from fauxtensor._torch_patches.storages import Storage

_VERSION = 1


class Stored:
    """Stands for a storage in a pickle, since torch.save would write the data of a real one."""

    def __init__(self, storage: Storage) -> None:
        self.storage = storage
        # Up to this size, known values are saved.
        self.most_bytes = storages.MOST_READ_BYTES

    def __reduce__(self) -> tuple[Function, tuple[object, ...]]:
        nbytes = self.storage.nbytes()
        if not isinstance(nbytes, int):
            raise UnsupportedOperatorError(f"a storage of {nbytes} bytes has symbols to pickle")
        data = storages.known_bytes(self.storage, self.most_bytes)
        values = None if data is None else data.hex()
        return rebuild_storage, (_VERSION, nbytes, str(self.storage.device), values)


class _WithValues(Stored):
    """Lengths, labels and masks decide sizes, so another process gets all that is known."""

    def __reduce__(self) -> tuple[Function, tuple[object, ...]]:
        is_large = self.storage.nbytes() > storages.MOST_READ_BYTES
        array = storages.known_array(self.storage) if is_large else None
        return super().__reduce__() if array is None else (_storage_over_array, (array,))


def _storage_over_array(array: Any) -> Stored:
    install()
    with unseen_fake_calls():
        return Stored(torch.from_numpy(array).untyped_storage())


# One for each storage while a pickler holds it, so that views stay views.
_stored = weakref.WeakValueDictionary[int, Stored]()


def _stored_as(storage: Storage) -> Stored:
    return _stored.setdefault(storage._cdata, Stored(storage))


def rebuild_storage(version: int, nbytes: int, device: str, values: str | None) -> Stored:
    if version != _VERSION:
        raise ValueError(
            f"these fake tensors were saved in version {version} of their format, "
            f"and this release of fauxtensor reads version {_VERSION}"
        )
    install()
    moved = torch.serialization._serialization_tls.map_location
    first = device if moved is None else "cpu"
    if values is None:
        storage = storages.new_storage(nbytes, first)
    else:
        storage = storages.storage_holding(bytes.fromhex(values), first)
    if moved is not None:
        with unseen_fake_calls():
            storage = torch.serialization._get_restore_location(moved)(storage, device)
    return Stored(storage)


def rebuild_tensor(
    stored: Stored,
    dtype: torch.dtype,
    layout: tuple[int, tuple[int, ...], tuple[int, ...]],
    flags: tuple[bool, bool, bool],
) -> torch.Tensor:
    requires_grad, conj, neg = flags
    with unseen_fake_calls():
        tensor = torch.empty(0, dtype=dtype, device=stored.storage.device)
        tensor.set_(stored.storage, *layout)
    torch._C._set_conj(tensor, conj)
    torch._C._set_neg(tensor, neg)
    return tensor.requires_grad_(requires_grad)


@divert(When.FAKE_ARGUMENT | When.IN_FAKE_MODE, "torch:Tensor._reduce_ex_internal")
def _reduce_tensor(original: Function, tensor: torch.Tensor, protocol: int) -> object:
    if not _engine.is_fake(tensor):
        return run_for_real(original, tensor, protocol)
    # This asks for a real checkpoint with holes for the data. One that is for a GPU would not open
    # without a GPU.
    with_holes = torch.serialization._serialization_tls.materialize_fake_tensors and tensor.is_cpu
    if tensor.layout != torch.strided or with_holes:
        return original(tensor, protocol)
    layout = (tensor.storage_offset(), tuple(tensor.shape), tensor.stride())
    flags = (tensor.requires_grad, tensor.is_conj(), tensor.is_neg())
    stored = _stored_as(tensor.untyped_storage())
    stored.most_bytes = max(stored.most_bytes, storages.most_data_bytes(tensor))
    return rebuild_tensor, (stored, tensor.dtype, layout, flags)


@divert(
    When.FAKE_ARGUMENT,
    "torch:UntypedStorage.__reduce__",
    "torch.multiprocessing.reductions:reduce_storage",
)
def _reduce_storage(_original: Function, storage: Storage) -> object:
    return getattr, (_stored_as(storage), "storage")


@divert(When.FAKE_ARGUMENT, "torch:TypedStorage.__reduce__")
def _reduce_typed_storage(_original: Function, storage: torch.TypedStorage) -> object:
    make = functools.partial(torch.TypedStorage, dtype=storage.dtype, _internal=True)
    return functools.partial(make, wrap_storage=storage._untyped_storage), ()


@divert(When.FAKE_ARGUMENT, "torch.multiprocessing.reductions:reduce_tensor")
def _reduce_for_another_process(original: Function, tensor: torch.Tensor) -> object:
    # The original refuses a tensor with a history.
    if not tensor.is_leaf:
        return original(tensor)
    rebuild, arguments = tensor.__reduce_ex__(2)
    is_integer = not (tensor.is_floating_point() or tensor.is_complex())
    if rebuild is rebuild_tensor and is_integer and not tensor.is_cuda:
        arguments = (_WithValues(arguments[0].storage), *arguments[1:])
    return rebuild, arguments


@divert(When.IN_FAKE_MODE, "torch.multiprocessing.reductions:rebuild_tensor")
def _receive_real(original: Function, /, *args: object) -> object:
    tensor: Any = run_for_real(original, *args)
    _engine.welcome(tensor.untyped_storage(), False)
    return tensor


@divert(When.ALWAYS, "torch._weights_only_unpickler:_get_user_allowed_globals")
def _allowed_globals(original: Function) -> object:
    own = {f"{__name__}.{each.__name__}": each for each in (rebuild_storage, rebuild_tensor)}
    return original() | own
