"""Lets torch.distributed run as one rank of many, with no socket and no other process."""

import collections
import os
from typing import Any

import torch.distributed as dist

from fauxtensor._core.diversions import Function, When, divert, refine
from fauxtensor._core.scopes import scopes
from fauxtensor._dry_run.simulation import Simulation, current_simulation, in_dry_runs, sent_objects
from fauxtensor._torch_patches import collectives

_C10D = "torch.distributed.distributed_c10d"
# How many of each sender's this process has taken.
_taken: collections.Counter[tuple[int, int]] = collections.Counter()
# The back end that the program has asked for, if it got a simulated one.
_asked: list[str] = []


def _destroy() -> None:
    _asked.clear()
    if dist.is_initialized():
        dist.destroy_process_group()


def _init(original: Function, backend: object = None, /, *args: Any, **options: Any) -> None:
    backend = options.pop("backend", backend)
    if (simulation := current_simulation()) is None or backend == "fake":
        original(backend, *args, **options)
        return
    from torch.testing._internal.distributed.fake_pg import FakeStore

    given = (
        dict(zip(("init_method", "timeout", "world_size", "rank"), args, strict=False)) | options
    )
    place = {}
    for name, default in ("world_size", 1), ("rank", 0):
        number = given.get(name, -1)
        place[name] = number if number >= 0 else int(os.environ.get(name.upper(), default))
    original("fake", store=FakeStore(), **place)
    simulation.join_group(place["rank"])
    _asked[:] = [str(backend or "nccl").lower()]
    scopes.stack[-1].at_end.callback(_destroy)


def _new_group(original: Function, /, *args: object, **options: object) -> object:
    if _asked:
        args = (*args[:3], dist.Backend("fake"), *args[4:])
        options |= {"backend_options": None, "device_id": None}
    return original(*args, **options)


def _get_backend(original: Function, group: object = None) -> object:
    backend = original(group)
    return _asked[0] if _asked else backend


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
        simulation.note("every rank is assumed to hold the same values")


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
    handlers: dict[str, Function] = {
        "_new_process_group_helper": _new_group,
        "get_backend": _get_backend,
        "send_object_list": in_dry_runs(_send_objects),
        "recv_object_list": in_dry_runs(_receive_objects),
        "broadcast_object_list": _broadcast_objects,
    }
    for name, handler in handlers.items():
        divert(When.IN_FAKE_MODE, f"{_C10D}:{name}")(handler)
