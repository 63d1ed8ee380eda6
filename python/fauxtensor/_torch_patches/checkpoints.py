"""Inside a mode, checkpoints load from their headers. Fake tensors never replace a real one."""

import contextlib
import ctypes
import io
import os
import pickle
import struct
import zipfile
from typing import Any, BinaryIO, cast

import torch

from fauxtensor import _engine, _pickling
from fauxtensor._core.diversions import Function, When, divert
from fauxtensor._core.errors import DataDependentError
from fauxtensor._core.scopes import suspend, unseen_fake_calls
from fauxtensor._torch_patches import storages
from fauxtensor._torch_patches.storages import MOST_READ_BYTES, Storage

# The files in a folder of this name have a header, and no data behind it.
HOLLOW_FOLDER = "faux-hollow-files"


@divert(When.IN_FAKE_MODE, "torch._C:PyTorchFileReader.get_storage_from_record")
def _read_record(_original: Function, archive: Any, name: str, count: int, kind: Any) -> object:
    """`kind` is a dtype, or the class of untyped storages."""
    dtype = kind if isinstance(kind, torch.dtype) else torch.uint8
    nbytes = count * dtype.itemsize
    if nbytes <= MOST_READ_BYTES:
        storage = storages.storage_holding(archive.get_record(name))
    else:
        # It fails for a record that is missing.
        archive.get_record_offset(name)
        storage = storages.storage_over(nbytes, lambda a, b: archive.get_record(name)[a:b])
    if storage.nbytes() != nbytes:
        raise RuntimeError(f"the record '{name}' has {storage.nbytes()} bytes, not {nbytes}")
    with unseen_fake_calls():
        return torch.empty(0, dtype=dtype, device="cpu").set_(storage)


@divert(When.IN_FAKE_MODE, "torch:UntypedStorage.from_file")
def _map_file(original: Function, /, *args: Any, **kwargs: Any) -> Storage:
    """torch.load with mmap and safetensors map the file, and take slices of it."""
    shared = args[1] if len(args) > 1 else kwargs.get("shared")
    if shared:
        raise RuntimeError("from_file with shared=True would let a fake mode change a real file")
    with suspend():
        mapped = original(*args, **kwargs)
    if HOLLOW_FOLDER in os.path.realpath(args[0] if args else kwargs["filename"]).split(os.sep):
        return storages.storage_over(mapped.nbytes(), None, is_mapped=True)

    def read(start: int, stop: int) -> bytes:
        with suspend():
            piece = torch.empty(0, dtype=torch.uint8, device="cpu").set_(mapped[start:stop])
            return ctypes.string_at(piece.data_ptr(), piece.numel())

    return storages.storage_over(mapped.nbytes(), read, is_mapped=True)


@divert(When.IN_FAKE_MODE, "torch._utils:_rebuild_tensor", "torch._utils:_rebuild_tensor_v3")
def _rebuild(original: Function, /, *args: object) -> object:
    """Only now is the dtype of a record known."""
    return storages.read_if_data(original(*args))


@divert(When.FAKE_ARGUMENT, "torch:UntypedStorage._set_from_file")
def _read_legacy_record(
    _original: Function,
    storage: Storage,
    file: BinaryIO,
    offset: int | None,
    _direct: bool,
    size: int,
) -> Storage:
    if offset is not None:
        file.seek(offset)
    (count,) = struct.unpack("<q", file.read(8))
    if count * size != storage.nbytes():
        raise RuntimeError(f"a record must have {storage.nbytes()} bytes, but has {count * size}")
    small = storage.nbytes() <= MOST_READ_BYTES
    if not small:
        file.seek(storage.nbytes() - 1, os.SEEK_CUR)
    data = file.read(storage.nbytes() if small else 1)
    if len(data) < (storage.nbytes() if small else 1):
        raise RuntimeError(f"the file ends within a record of {storage.nbytes()} bytes")
    return storage.copy_(storages.storage_holding(data)) if small else storage


@divert(When.IN_FAKE_MODE, "torch.serialization:_validate_device")
def _any_gpu(original: Function, location: str, backend: str) -> object:
    if backend != "cuda":
        return original(location, backend)
    return torch.device("cuda", torch.cuda._utils._get_device_index(location, optional=True))


class RealCheckpointError(DataDependentError):
    """Fake tensors would replace a file of real ones."""


class _FakeTensorError(Exception):
    pass


def _holds_fakes(value: object, pickle_module: Any, protocol: int) -> bool:
    class Scout(pickle_module.Pickler):  # type: ignore[misc]
        def persistent_id(self, part: object) -> int | None:
            if _engine.is_fake_object(part):
                raise _FakeTensorError
            return 0 if isinstance(part, Storage | torch.TypedStorage) else None

    try:
        Scout(io.BytesIO(), protocol).dump(value)
    except _FakeTensorError:
        return True
    return False


def has_contents(file: object) -> bool:
    is_file = isinstance(file, str | os.PathLike) and os.path.isfile(file)
    return is_file and os.path.getsize(cast(str, file)) > 0


def _was_saved_fake(path: str | os.PathLike[str]) -> bool:
    with contextlib.suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        pickles = (archive.read(name) for name in archive.namelist() if name.endswith("/data.pkl"))
        return any(_pickling.__name__.encode() in each for each in pickles)
    return False


@divert(When.ALWAYS, "torch:save")
def _save(
    original: Function,
    obj: object,
    f: Any,
    pickle_module: Any = pickle,
    pickle_protocol: int = torch.serialization.DEFAULT_PROTOCOL,
    *args: object,
    **kwargs: object,
) -> object:
    # torch.save empties the file before it looks at the object.
    if has_contents(f) and _holds_fakes(obj, pickle_module, pickle_protocol):
        if not _was_saved_fake(f):
            raise RealCheckpointError(
                f"torch.save would replace '{os.fspath(f)}' with fake tensors, which have no "
                f"data; remove the file first, or choose another name"
            )
        original(obj, io.BytesIO(), pickle_module, pickle_protocol, *args, **kwargs)
    return original(obj, f, pickle_module, pickle_protocol, *args, **kwargs)
