"""Lets a dry run save checkpoints, though it has no data and only one rank."""

import json
import os
import struct
import sys
from collections.abc import Mapping
from typing import Any

import torch

from fauxtensor import _engine
from fauxtensor._core.diversions import Function, When, divert, refine
from fauxtensor._core.scopes import run_for_real, unseen_fake_calls
from fauxtensor._dry_run.simulation import Simulation, current_simulation
from fauxtensor._torch_patches import checkpoints, storages


def _known_bytes(simulation: Simulation, tensor: torch.Tensor) -> bytes:
    """Of a tensor that is small enough to be read when the file is loaded."""
    if tensor.nbytes > storages.MOST_READ_BYTES:
        return b""
    with unseen_fake_calls():
        known = storages.known_bytes(tensor.detach().flatten().clone().untyped_storage())
    if known is None:
        simulation.note(
            "in a safetensors file, the unknown values of small tensors are assumed to be 0"
        )
    return known or b""


def _save_safetensors(
    original: Function,
    tensors: Mapping[str, torch.Tensor],
    filename: str | os.PathLike[str],
    metadata: Mapping[str, str] | None = None,
) -> None:
    simulation = current_simulation()
    if simulation is None:
        original(tensors, filename, metadata)
    elif not any(_engine.is_fake(_engine.latest(tensor)) for tensor in tensors.values()):
        run_for_real(original, tensors, filename, metadata)
    elif simulation.lets_through(filename):
        simulation.note(
            f"{os.path.basename(filename)!r} is not written, since fake tensors have no data"
        )
    else:
        _write_with_holes(simulation, tensors, filename, metadata)


def _write_with_holes(
    simulation: Simulation,
    tensors: Mapping[str, torch.Tensor],
    path: str | os.PathLike[str],
    metadata: object,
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
            file.write(_known_bytes(simulation, tensor))
        file.truncate(start + size)


def _save(original: Function, obj: object, f: Any, *args: object, **kwargs: object) -> object:
    simulation = current_simulation()
    if simulation is not None and checkpoints.has_contents(f) and not simulation.lets_through(f):
        # The real file stays, so nothing needs protection.
        open(f, "wb").close()
    try:
        return original(obj, f, *args, **kwargs)
    except checkpoints.RealCheckpointError:
        if simulation is None:
            raise
        simulation.note(f"{os.path.basename(f)!r} is not replaced with fake tensors")
        return None


def _act_alone(
    original: Function, wrapper: object, group: object, use_dist: bool, *args: Any, **kwargs: Any
) -> None:
    original(wrapper, group, use_dist and current_simulation() is None, *args, **kwargs)


def _accept_one_ranks_shards(original: Function, /, *args: Any) -> object:
    if current_simulation() is None or not torch.distributed.is_initialized():
        return original(*args)
    # Releases differ in whether it gives a verdict or a list of faults.
    return original([], type(args[1])({}))


def declare_patches() -> None:
    refine("torch:save", _save)


def declare_patch_of_safetensors() -> None:
    divert(When.IN_FAKE_MODE, "safetensors.torch:save_file")(_save_safetensors)


def declare_patches_of_distributed_checkpoints() -> None:
    for handler, target in (
        (_act_alone, "utils:_DistWrapper.__init__"),
        (_accept_one_ranks_shards, "default_planner:_validate_global_plan"),
    ):
        divert(When.IN_FAKE_MODE, f"torch.distributed.checkpoint.{target}")(handler)
