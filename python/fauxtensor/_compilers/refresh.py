"""Refreshes only the nodes that an edit of a graph affects."""

import functools
import heapq
import operator
from collections.abc import Iterable
from typing import Any

import torch
from torch import fx
from torch._subclasses.fake_tensor import FakeTensor
from torch.utils import _pytree

from fauxtensor import _engine
from fauxtensor._compilers.graph_run import MISSING, Run, stored
from fauxtensor._core.operators import Overload


class WholeGraphError(Exception):
    """What the edit affects cannot be told from the nodes' inputs."""


@functools.lru_cache(4096)
def _acts_on_its_result_alone(op: str, target: Any) -> bool:
    """Not so a call that changes the layout of an input, or that turns autocast on."""
    if op != "call_function":
        return op in ("placeholder", "get_attr", "output")
    if isinstance(target, Overload):
        has_out = any(argument.is_out for argument in target._schema.arguments)
        return not has_out and torch.Tag.inplace_view not in target.tags
    if isinstance(target, torch._ops.HigherOrderOperator):
        return True
    name, module = getattr(target, "__name__", ""), getattr(target, "__module__", None)
    return module in ("_operator", "math") or (module == "torch" and name.startswith("sym_"))


def _same_number(a: Any, b: Any) -> bool:
    if hasattr(a, "node") and hasattr(b, "node"):
        return bool(a.node.expr == b.node.expr)
    return type(a) is type(b) and bool(a == b)


def _storages(values: Iterable[Any]) -> set[int]:
    flat = (each for value in values for each in _flat(value))
    return {torch._C._storage_address(each) for each in flat if _is_plain(each)}  # type: ignore[attr-defined]


def _flat(value: Any) -> list[Any]:
    return [value] if type(value) is FakeTensor else _pytree.tree_leaves(value)


def _is_plain(value: Any) -> bool:
    return type(value) is FakeTensor and value.layout == torch.strided


def _stands_for(old: Any, new: Any, inputs: Iterable[Any]) -> bool:
    """Whether `old` may stay. `inputs` has the node's inputs, from before the edit and after."""
    if not isinstance(new, torch.Tensor | list | tuple | dict):
        return _same_number(old, new)
    olds, news = _flat(old), _flat(new)
    if len(olds) != len(news) or not all(map(_is_plain, olds + news)):
        return False
    for before, after in zip(olds, news, strict=True):
        if _engine.differences_of_fakes(before, after, _same_number, True):
            return False
    before, after, given = _storages(olds), _storages(news), _storages(inputs)
    are_new = given.isdisjoint(before | after) and len(before) == len(after) == len(olds)
    return are_new or (len(olds) == 1 and before == after)


class Refresh:
    """It follows the users of the edited nodes in the graph's order, until the values agree."""

    def __init__(self, run: Run, module: fx.GraphModule) -> None:
        self._run = run
        self._module = module
        self.values: dict[fx.Node, Any] = {}

    def value_of(self, node: fx.Node) -> Any:
        value = self.values.get(node, stored(node))
        if value is MISSING and node.op == "get_attr":
            value = operator.attrgetter(str(node.target))(self._module)
        if value is MISSING:
            raise WholeGraphError
        return value

    def follow(self, changed: set[fx.Node]) -> None:
        graph = self._module.graph
        kinds = [kind for kind, nodes in graph._find_nodes_lookup_table.table.items() if nodes]
        if not all(_acts_on_its_result_alone(*kind) for kind in kinds):
            raise WholeGraphError
        if any(node.graph is not graph for node in changed):
            raise WholeGraphError
        # What these took before the edit is not known, and so neither is what they aliased.
        rewired = changed.union(*(node.users for node in changed))
        queued = set(rewired)
        queue = sorted(queued)
        while queue:
            node = heapq.heappop(queue)
            if node.op in ("placeholder", "output"):
                continue
            inputs = {each: self.value_of(each) for each in node.all_input_nodes}
            value = self._run.one_node(self._module, node, inputs)
            if self._run.makers_of_unknowns:
                # Another node may have the same one, through a memo of PyTorch.
                raise WholeGraphError
            both = (*inputs.values(), *map(stored, inputs))
            if node not in rewired and _stands_for(stored(node), value, both):
                continue
            self.values[node] = value
            for user in node.users.keys() - queued:
                queued.add(user)
                heapq.heappush(queue, user)
