"""After a block, the objects from before it work as they did."""

import collections
import contextlib
import copy
import gc
import itertools
import multiprocessing
import multiprocessing.forkserver
import multiprocessing.resource_sharer
import os
import weakref
from collections.abc import Container, Iterable, Iterator
from typing import Any

import torch
from torch.amp.grad_scaler import GradScaler
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler
from torch.optim.optimizer import register_optimizer_step_pre_hook

from fauxtensor import _engine
from fauxtensor._core.assuming import assuming_mode

STATEFUL = (torch.nn.Module, Optimizer, LRScheduler, GradScaler)
_CONTAINERS = (dict, list, set, collections.deque)


def instances_of(kinds: tuple[type, ...]) -> list[Any]:
    everything = gc.get_objects()
    # By their types, since isinstance would wake each proxy and each lazy module.
    wanted = {kind for kind in set(map(type, everything)) if issubclass(kind, kinds)}
    return list(itertools.compress(everything, map(wanted.__contains__, map(type, everything))))


def _parts_of(owner: object, known: Container[int] | None = None) -> Iterator[Any]:
    """All that it holds through containers. With `known`, also through other modules than those."""
    seen, waiting = set(), [vars(owner)]
    while waiting:
        part: Any = waiting.pop()
        if id(part) in seen:
            continue
        seen.add(id(part))
        yield part
        if issubclass(type(part), (*_CONTAINERS, tuple)):
            waiting += list(dict.values(part) if isinstance(part, dict) else part)
        elif (
            known is not None and issubclass(type(part), torch.nn.Module) and id(part) not in known
        ):
            waiting.append(vars(part))


def _holds_fakes(parts: Iterable[object]) -> bool:
    return any(map(_engine.is_fake_object, parts))


class _State:
    """The contents of an object's containers, which go back in place."""

    def __init__(self, owner: object, parts: list[Any]) -> None:
        self.owner = weakref.ref(owner)
        self._contents = [
            (part, dict(dict.items(part)) if isinstance(part, dict) else list(part))
            for part in parts
            if issubclass(type(part), _CONTAINERS)
        ]

    def restore(self) -> None:
        for container, items in self._contents:
            # Some containers cannot be changed.
            if _identities(container) != _identities(items):
                container.clear()
                (container.update if isinstance(container, dict | set) else container.extend)(items)


def _identities(container: Any) -> list[int]:
    values = dict.values(container) if isinstance(container, dict) else ()
    return [*map(id, container), *map(id, values)]


@contextlib.contextmanager
def restoring(objects: Iterable[object]) -> Iterator[None]:
    """Restores each real object that has taken fake tensors, or has stepped in the dry run."""
    states = {
        id(each): _State(each, parts)
        for each in objects
        if isinstance(each, STATEFUL) and not _holds_fakes(parts := list(_parts_of(each)))
    }
    del objects
    stepped: set[int] = set()

    def note_step(optimizer: object, *_call: object) -> None:
        if assuming_mode() is not None:
            stepped.add(id(optimizer))

    def is_spoiled(owner: object) -> bool:
        optimizer = vars(owner).get("optimizer") if isinstance(owner, LRScheduler) else owner
        return id(optimizer) in stepped or _holds_fakes(_parts_of(owner, states))

    try:
        with register_optimizer_step_pre_hook(note_step):
            yield
    finally:
        for state in states.values():
            if (owner := state.owner()) is not None and is_spoiled(owner):
                state.restore()


@contextlib.contextmanager
def own_multiprocessing() -> Iterator[None]:
    """The package keeps a folder and two servers. Those of the run must not serve real work."""
    settings: Any = multiprocessing.current_process()._config  # type: ignore[attr-defined]
    server: Any = multiprocessing.forkserver._forkserver
    sharer: Any = multiprocessing.resource_sharer._resource_sharer  # type: ignore[attr-defined]
    had_folder, had_sharer, real_server = "tempdir" in settings, sharer._address, copy.copy(server)
    server._forkserver_pid = server._forkserver_address = server._forkserver_alive_fd = None
    try:
        yield
    finally:
        if server._forkserver_alive_fd is not None:
            os.close(server._forkserver_alive_fd)
        vars(server).update(vars(real_server))
        if had_sharer is None:
            sharer.stop(timeout=1)
        if not had_folder:
            settings.pop("tempdir", None)
