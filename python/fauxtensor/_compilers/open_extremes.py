"""Simplifies the sizes that Faux left as a minimum or a maximum, once a guard decides them.

The length of `x[:3]` is `Min(3, n)`, where PyTorch guards that `n >= 3`. If a later call needs that
guard after all, a ShapeEnv would keep the longer form, and a compiler would take it for dynamic.
"""

import contextlib
import functools
import weakref
from collections.abc import Iterator

import sympy
from torch.fx.experimental.sym_node import SymNode
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from torch.utils._sympy.functions import Max, Min

_Nodes = dict[sympy.Basic, weakref.WeakSet[SymNode]]
_open: weakref.WeakKeyDictionary[ShapeEnv, _Nodes] = weakref.WeakKeyDictionary()
_paused: weakref.WeakSet[ShapeEnv] = weakref.WeakSet()


@functools.lru_cache(1024)
def _has_extreme(expr: sympy.Basic) -> bool:
    return bool(expr.has(Min, Max))


def note(node: SymNode) -> None:
    if _has_extreme(node._expr):
        nodes = _open.setdefault(node.shape_env, {})
        nodes.setdefault(node._expr, weakref.WeakSet()).add(node)


def _decided(env: ShapeEnv, extreme: sympy.Basic) -> sympy.Basic:
    sign = 1 if isinstance(extreme, Max) else -1
    for one in extreme.args:
        if all(env.bound_sympy(sign * (one - other)).lower >= 0 for other in extreme.args):
            return one
    return extreme


def decide(env: ShapeEnv) -> None:
    if env in _paused:
        return
    for expr in list(_open.get(env, ())):
        simpler = expr.replace(
            lambda part: isinstance(part, Min | Max), functools.partial(_decided, env)
        )
        if simpler != expr or not _open[env][expr]:
            for node in _open[env].pop(expr):
                node._expr = simpler
                note(node)


@contextlib.contextmanager
def paused(env: ShapeEnv) -> Iterator[None]:
    """While guards may still be taken back."""
    was_paused = env in _paused
    _paused.add(env)
    try:
        yield
    finally:
        if not was_paused:
            _paused.remove(env)
