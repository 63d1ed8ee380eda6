"""Lets collectives, device meshes and DistributedDataParallel work on fake tensors."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch
import torch.distributed as dist
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from fauxtensor import _engine
from fauxtensor._core.assuming import assuming_mode
from fauxtensor._core.diversions import Function, When, divert, while_modes_are_open
from fauxtensor._core.scopes import suspend
from fauxtensor._torch_patches import collectives
from fauxtensor._torch_release import RELEASE


def _divert(target: str) -> Callable[[Function], Function]:
    return divert(When.IN_FAKE_MODE, target, only_if=dist.is_available())


@functools.cache
def _prepare() -> None:
    collectives.register_rules()
    _engine.redirect_ddp()


@while_modes_are_open
@contextlib.contextmanager
def _prepare_for_older_groups() -> Iterator[None]:
    if dist.is_available() and dist.is_initialized():
        _prepare()
    yield


@_divert("torch.distributed.distributed_c10d:init_process_group")
def _init(original: Function, /, *args: object, **options: object) -> None:
    _prepare()
    original(*args, **options)


@divert(
    When.IN_FAKE_MODE,
    "torch.distributed._mesh_layout:_MeshLayout.all_ranks_from_zero",
    only_if=dist.is_available() and RELEASE < (2, 13),
)
def _ranks_of_mesh(original: Function, layout: object) -> list[int]:
    """PyTorch makes the list anew for each parameter, which is slow on thousands of ranks."""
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
        if func.namespace == "c10d":
            return collectives.results_of(func, args[0])
        options = dict(kwargs or {})
        tensors = [each for each in tree_leaves(args) if isinstance(each, torch.Tensor)]
        is_integer = options.get("dtype") in {torch.int32, torch.int64}
        if any(map(_engine.is_fake, tensors)) or not (tensors or is_integer):
            return func(*args, **options)
        with suspend():
            return func(*args, **options | ({"device": "cpu"} if "device" in options else {}))


@_divert("torch.distributed:Work.wait")
def _wait(original: Function, work: Any, /, *args: object, **kwargs: object) -> object:
    done = original(work, *args, **kwargs)
    try:
        outputs = tree_leaves(work.get_future().value())
    except RuntimeError:
        # It stands for a batch of calls.
        outputs = []
    for output in filter(_engine.is_fake_object, outputs):
        _engine.wait_for_collectives(output)
    if (assuming := assuming_mode()) is not None:
        assuming.end_collective(outputs)
    return done


@_divert("torch.distributed:Reducer._rebuild_buckets")
def _rebuild_buckets(original: Function, reducer: object) -> object:
    with _RealIntegers():  # type: ignore[no-untyped-call]
        return original(reducer)


@_divert("torch.distributed:_verify_params_across_processes")
def _verify_parameters(_original: Function, *_args: object, **_kwargs: object) -> None:
    """It compares their sizes with those on the other ranks, which do not exist."""
