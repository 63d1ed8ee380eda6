"""Takes back what a run of a graph does to objects that outlive it."""

import collections
import contextlib
from collections.abc import Iterator
from typing import Any

import torch
from torch.utils._ordered_set import OrderedSet

_CONTAINERS = frozenset(
    {dict, list, set, OrderedSet, collections.Counter, collections.OrderedDict, collections.deque}
)
# A symbol's name must not be given twice, since an error may still hold the first.
_ONLY_GROW = ("unbacked_symint_counter", "unbacked_symfloat_counter", "_version_counter")


class _Saved:
    """An object's attributes, and what the containers among them hold."""

    def __init__(self, owner: object) -> None:
        self._owner = owner
        self._attributes = vars(owner).copy()
        self._contents = [
            (each, each.copy()) for each in self._attributes.values() if type(each) in _CONTAINERS
        ]

    def add(self, container: list[Any]) -> None:
        self._contents.append((container, container.copy()))

    def restore(self) -> None:
        vars(self._owner).clear()
        vars(self._owner).update(self._attributes)
        for container, items in self._contents:
            container.clear()
            (container.update if hasattr(container, "update") else container.extend)(items)


@contextlib.contextmanager
def attributes_of(module: torch.nn.Module) -> Iterator[None]:
    """A real module may keep a fake tensor, as a table of rotations does."""
    saved = list(map(_Saved, module.modules()))
    try:
        yield
    finally:
        for each in saved:
            each.restore()


def _caches_of(kind: type) -> list[Any]:
    def layers(function: Any) -> Iterator[Any]:
        while function is not None:
            yield function
            function = getattr(function, "__wrapped__", None)

    methods = (layer for each in vars(kind).values() for layer in layers(each))
    return [each for each in methods if hasattr(each, "cache_clear")]


@contextlib.contextmanager
def guards_after_error(mode: Any) -> Iterator[None]:
    """If the block raises, the mode's ShapeEnv is as it was before."""
    env = mode.shape_env
    if env is None:
        yield
        return
    from fauxtensor._compilers import open_extremes, shape_env

    saved = _Saved(env)
    for assertions in env.deferred_runtime_asserts.values():
        saved.add(assertions)
    try:
        with open_extremes.paused(env):
            yield
    except BaseException:
        latest = {name: getattr(env, name) + 1 for name in _ONLY_GROW}
        saved.restore()
        vars(env).update(latest)
        for cache in _caches_of(type(env)):
            cache.cache_clear()
        shape_env.forget(env)
        # A memo on a tensor may hold a symbol that is gone.
        mode.epoch += 1
        raise
    open_extremes.decide(env)
