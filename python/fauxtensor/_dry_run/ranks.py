"""Lets torch.distributed run as one rank of many, with no socket and no other process."""

import collections
import datetime
import importlib
import os
import pickle
from typing import Any
from unittest import mock

import torch
import torch.distributed as dist

from fauxtensor import _engine
from fauxtensor._core.diversions import Function, When, divert, refine
from fauxtensor._core.errors import DataDependentError
from fauxtensor._core.scopes import scopes
from fauxtensor._dry_run import nccl
from fauxtensor._dry_run.simulation import Simulation, current_simulation, in_dry_runs, sent_objects
from fauxtensor._torch_patches import collectives
from fauxtensor._torch_patches.cuda import index_of

_C10D = "torch.distributed.distributed_c10d"
# How many of each sender's this process has taken.
_taken: collections.Counter[tuple[int, int]] = collections.Counter()
# While the default group is simulated: its "backend", and the "device" that it is bound to.
_asked: dict[str, Any] = {}
# No other rank will set a key, so a longer wait is of no use.
_STORE_TIMEOUT = datetime.timedelta(seconds=2)
_SAME_VALUES = "every rank is assumed to hold the same values"


def _destroy() -> None:
    _asked.clear()
    if dist.is_initialized():
        dist.destroy_process_group()


def _init(original: Function, backend: object = None, /, *args: Any, **options: Any) -> None:
    backend = options.pop("backend", backend)
    if (simulation := current_simulation()) is None or backend == "fake":
        original(backend, *args, **options)
        return
    # It registers the back end.
    importlib.import_module("torch.testing._internal.distributed.fake_pg")
    given = (
        dict(zip(("init_method", "timeout", "world_size", "rank"), args, strict=False)) | options
    )
    place = {}
    for name, default in ("world_size", 1), ("rank", 0):
        number = given.get(name, -1)
        place[name] = number if number >= 0 else int(os.environ.get(name.upper(), default))
    store = torch._C._distributed_c10d.HashStore()
    store.set_timeout(_STORE_TIMEOUT)
    _asked.update(backend=str(backend or "nccl").lower(), device=given.get("device_id"))
    scopes.stack[-1].at_end.callback(_destroy)
    original("fake", store=store, **place)
    simulation.join_group(place["rank"])


def _new_group(original: Function, /, *args: object, **options: object) -> object:
    if not _asked or (simulation := current_simulation()) is None:
        return original(*args, **options)
    backend = _asked["backend"] if args[3] == "fake" else str(args[3]).lower()
    options |= {"backend_options": None, "device_id": None}
    # PyTorch sends its own messages through the CPU, if the group serves it.
    devices = [device for device in ("cpu", "cuda") if nccl.backend_for(backend, device)]
    with mock.patch.dict(dist.Backend.backend_capability, fake=devices):
        group, store = original(*args[:3], dist.Backend("fake"), *args[4:], **options)
    if isinstance(group, dist.ProcessGroup):
        nccl.backends[group] = backend
        if _asked["device"] is not None:
            simulation.nccl.connect(group, index_of(_asked["device"]))
    return group, store


def _split_group(
    original: Function, parent_pg: Any = None, split_ranks: Any = None, *args: Any, **options: Any
) -> object:
    parent: Any = parent_pg or dist.group.WORLD
    if not split_ranks or _asked.get("device") is None:
        return original(parent_pg, split_ranks, *args, **options)
    ranks = next((each for each in split_ranks if parent.rank() in each), None)
    if ranks is None:
        return None
    members = [dist.get_global_rank(parent, rank) for rank in ranks]
    return dist.new_group(members, backend=nccl.backends[parent], use_local_synchronization=True)


def _get_backend(original: Function, group: Any = None) -> object:
    backend = original(group)
    return nccl.backends.get(group or dist.group.WORLD, backend)


def _wait_for_all(original: Function, /, *args: object, **kwargs: object) -> object:
    if (simulation := current_simulation()) is not None:
        simulation.nccl.finish()
    return original(*args, **kwargs)


def _copies(simulation: Simulation, value: object, group: Any) -> list[object]:
    """What each rank of the group receives of that object."""
    group = group or dist.group.WORLD
    if not isinstance(group, dist.ProcessGroup):
        return []
    simulation.note(_SAME_VALUES)
    simulation.nccl.connect(group, index_of(None))
    data = pickle.dumps(value)
    _engine.note_collective("all_gather", len(data) * group.size(), group.size())
    return [pickle.loads(data) for _ in range(group.size())]


def _gather_all_objects(
    simulation: Simulation, object_list: list[object], obj: object, group: Any = None
) -> None:
    for index, copy in enumerate(_copies(simulation, obj, group)):
        object_list[index] = copy


def _gather_objects(
    simulation: Simulation,
    obj: object,
    object_gather_list: list[object] | None = None,
    *args: Any,
    **options: Any,
) -> None:
    copies = _copies(simulation, obj, args[1] if len(args) > 1 else options.get("group"))
    if object_gather_list:
        object_gather_list[: len(copies)] = copies


def _scatter_objects(
    simulation: Simulation,
    scatter_object_output_list: list[object],
    scatter_object_input_list: list[object] | None = None,
    *args: Any,
    **options: Any,
) -> None:
    group = args[1] if len(args) > 1 else options.get("group")
    if not scatter_object_input_list:
        raise DataDependentError("scatter_object_list needs the objects of another rank")
    own = scatter_object_input_list[dist.get_rank(group)]
    scatter_object_output_list[:1] = _copies(simulation, own, group)[:1]


def _send_objects(
    _simulation: Simulation, object_list: list[object], *args: Any, **options: Any
) -> None:
    receiver = _peer("dst", *args, **options)
    sent_objects.setdefault((dist.get_rank(), receiver), []).append(list(object_list))


def _receive_objects(
    simulation: Simulation, object_list: list[object], *args: Any, **options: Any
) -> int:
    sender = _peer("src", *args, **options)
    route = sender, dist.get_rank()
    if _taken[route] == len(sent_objects.get(route, ())):
        simulation.wait_for_objects(
            f"rank {dist.get_rank()} needs objects from rank {sender}, which has not sent them; "
            f"`faux run` goes through the stages of a pipeline until each has what it needs"
        )
    object_list[:] = sent_objects[route][_taken[route]]
    _taken[route] += 1
    return sender


def _broadcast_objects(
    original: Function, object_list: list[object], *args: Any, **options: Any
) -> None:
    simulation = current_simulation()
    if simulation is None or _named_rank("src", *args, **options) == dist.get_rank():
        original(object_list, *args, **options)
    else:
        simulation.note(_SAME_VALUES)


def _peer(side: str, *args: Any, **options: Any) -> int:
    rank = _named_rank(side, *args, **options)
    collectives.peers.add(rank)
    return rank


def _named_rank(side: str, *args: Any, **options: Any) -> int:
    given = dict(zip((side, "group", "device", f"group_{side}"), args, strict=False)) | options
    rank = given.get(side)
    if rank is None:
        group: Any = given.get("group") or dist.group.WORLD
        rank = dist.get_global_rank(group, given.get(f"group_{side}") or 0)
    return int(rank)


def declare_patches() -> None:
    if not dist.is_available():
        return
    refine(f"{_C10D}:init_process_group", _init)
    refine("torch.cuda:synchronize", _wait_for_all)
    handlers: dict[str, Function] = {
        "_new_process_group_helper": _new_group,
        "split_group": _split_group,
        "get_backend": _get_backend,
        "all_gather_object": in_dry_runs(_gather_all_objects),
        "gather_object": in_dry_runs(_gather_objects),
        "scatter_object_list": in_dry_runs(_scatter_objects),
        "send_object_list": in_dry_runs(_send_objects),
        "recv_object_list": in_dry_runs(_receive_objects),
        "broadcast_object_list": _broadcast_objects,
    }
    for name, handler in handlers.items():
        divert(When.IN_FAKE_MODE, f"{_C10D}:{name}")(handler)
