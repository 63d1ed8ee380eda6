"""The methods of storages, which go around the dispatcher. Here they use a tensor of bytes."""

import contextlib
import operator
import weakref
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import torch

from fauxtensor import _engine
from fauxtensor._core.assuming import assuming_mode
from fauxtensor._core.diversions import Function, When, divert
from fauxtensor._core.errors import DataDependentError
from fauxtensor._core.scopes import run_in_a_mode, suspend, unseen_fake_calls
from fauxtensor._torch_patches.addresses import address_of
from fauxtensor._torch_release import RELEASE

Storage = torch.UntypedStorage
# Gives the real bytes from a start up to an end.
Reader = Callable[[int, int], bytes]

# Enough for a step count or a generator's state, and far below a weight.
MOST_READ_BYTES = 8 << 10
MOST_DATA_BYTES = 8 << 20
_MOST_FLOAT_DATA_BYTES = 1 << 20

_shared = weakref.WeakSet[Storage]()
_readers = weakref.WeakKeyDictionary[Storage, Reader | None]()


def _on_fakes(*names: str, when: When = When.FAKE_ARGUMENT) -> Callable[[Function], Function]:
    return divert(when, *(f"torch:UntypedStorage.{name}" for name in names))


def bytes_of(storage: Storage) -> torch.Tensor:
    with unseen_fake_calls():
        return torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)


def new_storage(nbytes: int, device: torch.types.Device = "cpu") -> Storage:
    with unseen_fake_calls():
        return torch.empty(nbytes, dtype=torch.uint8, device=device).untyped_storage()


def storage_holding(data: bytes, device: torch.types.Device = "cpu") -> Storage:
    """A fake storage whose values are known."""
    with suspend():
        real = torch.frombuffer(bytearray(data or b"0"), dtype=torch.uint8)[: len(data)].clone()
    with unseen_fake_calls():
        storage: Storage = torch.ops.aten.lift_fresh(real).to(device).untyped_storage()
    return storage


def known_bytes(storage: Storage, most: int = MOST_READ_BYTES) -> bytes | None:
    """Those of a small fake storage."""
    if storage.nbytes() > most or storage.device.type == "meta":
        return None
    values = _engine.read_values(bytes_of(storage), torch.Tensor.tolist)
    return None if values is None else bytes(values)


def known_array(storage: Storage) -> Any:
    """The bytes of a fake storage of any size, or None."""
    if storage.device.type == "meta":
        return None
    with contextlib.suppress(DataDependentError):
        return _engine.read_values(bytes_of(storage), lambda real: real.numpy().copy())
    return None


@contextlib.contextmanager
def _loading(takes_memory: bool) -> Iterator[None]:
    _engine.note_loading(True, not takes_memory)
    try:
        yield
    finally:
        _engine.note_loading(False, False)


def storage_over(nbytes: int, read: Reader | None, is_mapped: bool = False) -> Storage:
    """A fake storage for bytes of a file. Only a small one, or a small slice, is read at once.

    One that `is_mapped` takes no memory. With no `read`, the file lacks its data.
    """
    with _loading(takes_memory=not is_mapped):
        if read is not None and nbytes <= MOST_READ_BYTES:
            return storage_holding(read(0, nbytes))
        storage = new_storage(nbytes)
    _readers[storage] = read
    return storage


def most_data_bytes(tensor: torch.Tensor) -> int:
    """Up to which a mode that assumes keeps such a tensor's values in a file."""
    if assuming_mode() is None:
        return 0
    # Quantized weights come as bytes.
    may_be_weight = tensor.is_floating_point() or tensor.itemsize == 1
    return (
        _MOST_FLOAT_DATA_BYTES if may_be_weight and tensor.dtype != torch.bool else MOST_DATA_BYTES
    )


def read_if_data(tensor: torch.Tensor) -> torch.Tensor:
    """In a mode that assumes, gives a file's tensor its values, unless it may be a weight."""
    if not _engine.is_fake_object(tensor):
        return tensor
    storage = tensor.untyped_storage()
    read = _readers.pop(storage, None)
    if read is not None and storage.nbytes() <= most_data_bytes(tensor):
        with _loading(takes_memory=False):
            data = storage_holding(read(0, storage.nbytes()))
        storage.copy_(data)
    return tensor


@divert(When.IN_FAKE_MODE, "torch:UntypedStorage")
def _construct(original: Function, kind: type, *args: Any, **options: Any) -> object:
    device = torch.device(options.get("device") or "cpu")
    if device.type == "meta" or options.keys() - {"device"} or len(args) > 1:
        return original(kind, *args, **options)
    if args and hasattr(args[0], "__len__"):
        return storage_holding(bytes(list(args[0])), device)
    return new_storage(args[0] if args else 0, device)


@_on_fakes("_new_shared", when=When.IN_FAKE_MODE)
def _new_shared(_original: Function, _kind: type, size: int, *, device: str = "cpu") -> Storage:
    storage = new_storage(size, device)
    _shared.add(storage)
    return storage


@_on_fakes("share_memory_")
def _share(_original: Function, storage: Storage) -> Storage:
    _shared.add(storage)
    return storage


@_on_fakes("is_shared")
def _is_shared(_original: Function, storage: Storage) -> bool:
    return storage.is_cuda or storage in _shared


@_on_fakes("_shared_decref")
def _release(_original: Function, storage: Storage) -> Storage:
    return storage


@_on_fakes("_shared_incref", "_get_filename")
def _no_file(_original: Function, _storage: Storage) -> None:
    return None


@_on_fakes("data_ptr")
def _data_ptr(_original: Function, storage: Storage) -> object:
    return address_of(storage)


@_on_fakes("__repr__")
@divert(When.FAKE_ARGUMENT, "torch:TypedStorage.__str__", only_if=RELEASE < (2, 16))
def _repr(_original: Function, storage: Storage) -> str:
    return f"[fake storage of {storage.nbytes()} bytes on {storage.device}]"


@_on_fakes("new")
def _new(_original: Function, storage: Storage) -> Storage:
    return new_storage(0, storage.device)


@_on_fakes("clone")
def _clone(_original: Function, storage: Storage) -> Storage:
    with unseen_fake_calls():
        return bytes_of(storage).clone().untyped_storage()


@_on_fakes("resize_", when=When.FAKE_ARGUMENT | When.IN_FAKE_MODE)
def _resize(original: Function, storage: Storage, nbytes: int) -> object:
    if _engine.is_fake_object(storage):
        if nbytes < 0:
            raise RuntimeError(f"resize_ takes a number of bytes, not {nbytes}")
        _engine.resize_storage(storage, nbytes)
    elif storage.device.type == "meta":
        original(storage, nbytes)
    elif nbytes != storage.nbytes():
        raise RuntimeError(
            f"resize_ would change a real storage from {storage.nbytes()} to {nbytes} bytes; "
            f"convert its tensor with from_tensor first"
        )
    return storage


@_on_fakes("copy_")
def _copy(_original: Function, storage: Storage, source: Any, non_blocking: object = None) -> Any:
    source = getattr(source, "_untyped_storage", source)
    if not _engine.is_fake_object(storage):
        _engine.refuse_data(f" (in copy_ of {source!r} to a real storage)")
    if storage.nbytes() != source.nbytes():
        raise RuntimeError(
            f"copy_ needs storages of one size, not of {storage.nbytes()} and {source.nbytes()}"
        )
    with unseen_fake_calls():
        bytes_of(storage).copy_(bytes_of(source))
    if source in _readers:
        _readers[storage] = _readers[source]
    return storage


@_on_fakes("fill_")
def _fill(_original: Function, storage: Storage, value: int) -> Storage:
    with unseen_fake_calls():
        bytes_of(storage).fill_(operator.index(value))
    return storage


@_on_fakes("__getitem__")
def _get(_original: Function, storage: Storage, index: int | slice) -> object:
    if not isinstance(index, slice):
        with unseen_fake_calls():
            return bytes_of(storage)[index].item()
    start, stop, step = index.indices(storage.nbytes())
    if step != 1:
        raise RuntimeError(f"a slice of a storage must have the step 1, not {step}")
    # The real slice shares its bytes, and two fake storages cannot.
    nbytes = max(stop - start, 0)
    if storage in _readers:
        read = _readers[storage]
        return storage_over(nbytes, read and (lambda begin, end: read(start + begin, start + end)))
    if (data := known_bytes(storage)) is not None:
        return storage_holding(data[start:stop], storage.device)
    return new_storage(nbytes, storage.device)


@_on_fakes("_write_file", "_share_cuda_", "_byteswap")
def _refuse(_original: Function, storage: Storage, *_args: object) -> NoReturn:
    _engine.refuse_data(f" (in a method of {storage!r})")


@_on_fakes("_share_fd_cpu_", "_share_filename_cpu_", when=When.FAKE_ARGUMENT | When.IN_FAKE_MODE)
def _move_to_shared_memory(original: Function, storage: Storage, *args: object) -> object:
    """In a mode, the copy would be fake, and a real storage would be left with zeros."""
    if _engine.is_fake_object(storage):
        _refuse(original, storage)
    with suspend():
        return original(storage, *args)


# On their way, these make a real tensor or storage.
divert(
    When.FAKE_ARGUMENT_WITHOUT_MODE,
    *(f"torch:UntypedStorage.{name}" for name in ("cpu", "to", "_to", "type", "pin_memory")),
    *(f"torch:TypedStorage.{name}" for name in ("_getitem", "_setitem", "_to")),
    "torch:UntypedStorage.is_pinned",
)(run_in_a_mode)


@_on_fakes("from_buffer", when=When.IN_FAKE_MODE)
def _from_buffer(original: Function, /, *args: object, **kwargs: object) -> object:
    with suspend():
        storage = original(*args, **kwargs)
    _engine.welcome(storage, True)
    return storage
