"""Lets torch.distributed run as one rank of many, with no socket and no other process."""

import collections
import contextlib
import functools
import os
from collections.abc import Callable, Iterator
from typing import Any

import torch
import torch.distributed as dist
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from fauxtensor import _engine
from fauxtensor._core.diversions import Function, When, divert, while_modes_are_open
from fauxtensor._core.job import current_job
from fauxtensor._core.scopes import scopes, suspend
from fauxtensor._torch_patches import collectives
from fauxtensor._torch_release import RELEASE

_C10D = "torch.distributed.distributed_c10d"
# By the ranks of the sender and the receiver. The runs of a pipeline's stages share it.
mail: dict[tuple[int, int], list[list[object]]] = {}
# How many of each sender's this process has taken.
_taken: collections.Counter[tuple[int, int]] = collections.Counter()
# The back end that the program has asked for, if it got a simulated one.
_asked: list[str] = []


def _divert(patch: str, target: str) -> Callable[[Function], Function]:
    return divert(patch, When.IN_FAKE_MODE, target, only_if=dist.is_available())


@functools.cache
def _prepare() -> None:
    collectives.register_rules()
    _engine.redirect_ddp_timers()


@while_modes_are_open
@contextlib.contextmanager
def _prepare_for_older_groups() -> Iterator[None]:
    if dist.is_available() and dist.is_initialized():
        _prepare()
    yield


def _destroy() -> None:
    _asked.clear()
    if dist.is_initialized():
        dist.destroy_process_group()


@_divert("process_groups", f"{_C10D}:init_process_group")
def _init(original: Function, backend: object = None, /, *args: Any, **options: Any) -> None:
    _prepare()
    backend = options.pop("backend", backend)
    if (job := current_job()) is None or backend == "fake":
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
    job.join_group(place["rank"])
    _asked[:] = [str(backend or "nccl").lower()]
    scopes.stack[-1].at_end.callback(_destroy)


@_divert("process_groups", f"{_C10D}:_new_process_group_helper")
def _new_group(original: Function, /, *args: object, **options: object) -> object:
    if _asked:
        args = (*args[:3], dist.Backend("fake"), *args[4:])
        options |= {"backend_options": None, "device_id": None}
    return original(*args, **options)


@_divert("process_groups", f"{_C10D}:get_backend")
def _get_backend(original: Function, group: object = None) -> object:
    backend = original(group)
    return _asked[0] if _asked else backend


@_divert("process_groups", f"{_C10D}:send_object_list")
def _send_objects(
    original: Function, object_list: list[object], *args: Any, **options: Any
) -> None:
    if current_job() is None:
        original(object_list, *args, **options)
    else:
        receiver = _peer("dst", *args, **options)
        mail.setdefault((dist.get_rank(), receiver), []).append(list(object_list))


@_divert("process_groups", f"{_C10D}:recv_object_list")
def _receive_objects(
    original: Function, object_list: list[object], *args: Any, **options: Any
) -> Any:
    if (job := current_job()) is None:
        return original(object_list, *args, **options)
    sender = _peer("src", *args, **options)
    route = sender, dist.get_rank()
    if _taken[route] == len(mail.get(route, ())):
        job.wait_for_mail(
            f"rank {dist.get_rank()} needs objects from rank {sender}, which has not sent them; "
            f"`faux run` goes through the stages of a pipeline until each has what it needs"
        )
    object_list[:] = mail[route][_taken[route]]
    _taken[route] += 1
    return sender


@_divert("process_groups", f"{_C10D}:broadcast_object_list")
def _broadcast_objects(
    original: Function, object_list: list[object], *args: Any, **options: Any
) -> None:
    job = current_job()
    if job is None or _named_rank("src", *args, **options) == dist.get_rank():
        original(object_list, *args, **options)
    else:
        job.note("every rank is assumed to hold the same values")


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


@divert(
    "mesh_ranks",
    When.IN_FAKE_MODE,
    "torch.distributed._mesh_layout:_MeshLayout.all_ranks_from_zero",
    only_if=dist.is_available() and RELEASE < (2, 13),
)
def _ranks_of_mesh(original: Function, layout: object) -> list[int]:
    return list(_remembered(original, layout))


@functools.lru_cache(maxsize=64)
def _remembered(function: Function, layout: object) -> tuple[int, ...]:
    return tuple(function(layout))


@while_modes_are_open
@contextlib.contextmanager
def _forget_ranks_afterwards() -> Iterator[None]:
    try:
        yield
    finally:
        _remembered.cache_clear()


class _RealIntegers(TorchDispatchMode):
    """The reducer of DistributedDataParallel compares its plans with other ranks through pointers.

    Here the integer tensors that it makes are real, and every rank has the same.
    """

    def __torch_dispatch__(
        self, func: Any, types: object, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> object:
        options = dict(kwargs or {})
        tensors = [each for each in tree_leaves(args) if isinstance(each, torch.Tensor)]
        is_integer = options.get("dtype") in {torch.int32, torch.int64}
        if any(map(_engine.is_fake, tensors)) or not (tensors or is_integer):
            return func(*args, **options)
        if func.namespace == "c10d":
            return collectives.results_of(func, args[0])
        with suspend():
            return func(*args, **options | ({"device": "cpu"} if "device" in options else {}))


@_divert("data_parallel", "torch.distributed:Reducer._rebuild_buckets")
def _rebuild_buckets(original: Function, reducer: object) -> object:
    with _RealIntegers():  # type: ignore[no-untyped-call]
        return original(reducer)


@_divert("data_parallel", "torch.distributed:_verify_params_across_processes")
def _verify_parameters(_original: Function, *_args: object, **_kwargs: object) -> None:
    """It compares their sizes with those on the other ranks, which do not exist."""
