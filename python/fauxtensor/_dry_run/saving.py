"""Lets a dry run save checkpoints, though it has no data and only one rank."""

import json
import os
import struct
import sys
from collections.abc import Mapping
from typing import Any

import torch

from fauxtensor import _engine
from fauxtensor._core.diversions import Function, When, divert
from fauxtensor._core.job import Job, current_job
from fauxtensor._core.scopes import backstage, run_for_real
from fauxtensor._torch_patches import storages


def _known_bytes(job: Job, tensor: torch.Tensor) -> bytes:
    """Of a tensor that is small enough to be read when the file is loaded."""
    if tensor.nbytes > storages.MOST_READ_BYTES:
        return b""
    with backstage():
        known = storages.known_bytes(tensor.detach().flatten().clone().untyped_storage())
    if known is None:
        job.note("in a safetensors file, the unknown values of small tensors are assumed to be 0")
    return known or b""


def _save_safetensors(
    original: Function,
    tensors: Mapping[str, torch.Tensor],
    filename: str | os.PathLike[str],
    metadata: Mapping[str, str] | None = None,
) -> None:
    job = current_job()
    if job is None:
        original(tensors, filename, metadata)
    elif not any(_engine.is_fake(_engine.latest(tensor)) for tensor in tensors.values()):
        run_for_real(original, tensors, filename, metadata)
    elif job.lets_through(filename):
        job.note(f"{os.path.basename(filename)!r} is not written, since fake tensors have no data")
    else:
        _write_with_holes(job, tensors, filename, metadata)


def _write_with_holes(
    job: Job, tensors: Mapping[str, torch.Tensor], path: str | os.PathLike[str], metadata: object
) -> None:
    """The file takes no room, and loads back as fake tensors."""
    names = {dtype: name for name, dtype in sys.modules["safetensors.torch"]._TYPES.items()}
    header: dict[str, Any] = {} if metadata is None else {"__metadata__": metadata}
    size = 0
    # Each must be aligned.
    for key, tensor in sorted(tensors.items(), key=lambda item: -item[1].element_size()):
        span, size = (size, size + tensor.nbytes), size + tensor.nbytes
        header[key] = {"dtype": names[tensor.dtype], "shape": tensor.shape, "data_offsets": span}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    with open(path, "wb") as file:
        start = file.write(struct.pack("<Q", len(text)) + text)
        for key, tensor in tensors.items():
            file.seek(start + header[key]["data_offsets"][0])
            file.write(_known_bytes(job, tensor))
        file.truncate(start + size)


def _act_alone(
    original: Function, wrapper: object, group: object, use_dist: bool, *args: Any, **kwargs: Any
) -> None:
    original(wrapper, group, use_dist and current_job() is None, *args, **kwargs)


def _accept_one_ranks_shards(original: Function, /, *args: Any) -> object:
    if current_job() is None or not torch.distributed.is_initialized():
        return original(*args)
    # Releases differ in whether it gives a verdict or a list of faults.
    return original([], type(args[1])({}))


def declare_patch_of_safetensors() -> None:
    divert("dry_run", When.IN_FAKE_MODE, "safetensors.torch:save_file")(_save_safetensors)


def declare_patches_of_distributed_checkpoints() -> None:
    for handler, target in (
        (_act_alone, "utils:_DistWrapper.__init__"),
        (_accept_one_ranks_shards, "default_planner:_validate_global_plan"),
    ):
        divert("dry_run", When.IN_FAKE_MODE, f"torch.distributed.checkpoint.{target}")(handler)
