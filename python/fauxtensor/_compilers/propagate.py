"""propagate: refreshes the fake tensors that an FX graph keeps in `node.meta["val"]`."""

import contextlib
import itertools
from collections.abc import Iterable
from typing import Any

import torch
from torch import fx
from torch._subclasses import fake_tensor
from torch.fx.node import map_arg
from torch.utils import _pytree

from fauxtensor import _engine
from fauxtensor._compilers import conversions, exported, refresh, undo
from fauxtensor._compilers.graph_run import MISSING, Run, placeholders_of, stored
from fauxtensor._compilers.pytorch_calls import Arguments, Keywords, Mode

_SYMBOLS = (torch.SymInt, torch.SymFloat, torch.SymBool)
_Program = fx.GraphModule | torch.export.ExportedProgram
_Gpu = _engine.DeviceProfile | str | None


def _mode_of(values: Iterable[Any]) -> Any:
    """The first that a value has."""
    env = None
    for value in values:
        for leaf in [value] if isinstance(value, torch.Tensor) else _pytree.tree_leaves(value):
            if (mode := fake_tensor.maybe_get_fake_mode(leaf)) is not None:
                return mode
            if env is None and isinstance(leaf, _SYMBOLS):
                env = getattr(leaf.node, "shape_env", None)
    from torch.fx.experimental.symbolic_shapes import ShapeEnv

    return Mode(shape_env=env or ShapeEnv())


def _given_values(program: _Program, inputs: Arguments, keywords: Keywords) -> dict[fx.Node, Any]:
    if not inputs and not keywords:
        return {}
    if not isinstance(program, fx.GraphModule):
        return exported.bind(program, inputs, keywords)
    nodes = placeholders_of(program)
    if len(inputs) == 1 and isinstance(inputs[0], list | tuple) and len(inputs[0]) == len(nodes):
        inputs = inputs if isinstance(stored(nodes[0]), list | tuple) else tuple(inputs[0])
    given = dict(zip(nodes, inputs, strict=False))
    given |= {node: keywords[node.name] for node in nodes[len(inputs) :] if node.name in keywords}
    count = len(inputs) + len(keywords)
    # A placeholder's argument is its default.
    if len(given) != count or not all(node in given or node.args for node in nodes):
        names = ", ".join(node.name for node in nodes)
        named = f" (by keyword: {', '.join(keywords)})" if keywords else ""
        raise TypeError(
            f"the graph has {len(nodes)} inputs ({names}), but {count} are given{named}"
        )
    return given


def _input_value(node: fx.Node, given: dict[fx.Node, Any]) -> Any:
    value = given.get(node, stored(node))
    if value is not MISSING:
        return value
    if not node.args and node.users:
        raise ValueError(f'the input {node.name} has no meta["val"]; pass the inputs to propagate')
    return node.args[0] if node.args else None


def _whole(program: _Program, module: fx.GraphModule, given: dict[fx.Node, Any], cuda: _Gpu) -> Any:
    placeholders = placeholders_of(module)
    values = [_input_value(node, given) for node in placeholders]
    mode = _mode_of([*given.values(), *map(stored, placeholders)])
    run = Run(mode, cuda)
    kept = {node for node in placeholders if node not in given and "val" in node.meta}
    with undo.guards_after_error(mode):
        if given and not isinstance(program, fx.GraphModule):
            exported.check(program, given)
        with run.isolated():
            # A tensor that is given twice stays one tensor.
            admitted = {id(value): run.admit(value) for value in values}
            results = run.graph(module, [admitted[id(value)] for value in values], kept)
    if not isinstance(program, fx.GraphModule):
        exported.remember_inputs(given)
    run.finish({})
    if not isinstance(program, fx.GraphModule) and mode.shape_env is not None:
        exported.update_ranges(program, mode.shape_env, [*given, *run.makers_of_unknowns])
    return run.for_owner(results)


def _part(program: _Program, module: fx.GraphModule, changed: set[fx.Node], cuda: _Gpu) -> Any:
    # The graph's first nodes are its inputs, and nearly always the very first tells the mode.
    inputs = itertools.takewhile(lambda node: node.op == "placeholder", module.graph.nodes)
    mode = _mode_of(map(stored, inputs))
    if type(mode) is conversions.CPP_MODE:
        raise refresh.WholeGraphError
    env = mode.shape_env
    guards = env and len(env.guards)
    run = Run(mode, cuda)
    edit = refresh.Refresh(run, module)
    with undo.guards_after_error(mode), torch.no_grad():
        edit.follow(changed)
        results = map_arg(module.graph.output_node().args[0], edit.value_of)
    run.finish(edit.values)
    if not isinstance(program, fx.GraphModule) and env and len(env.guards) != guards:
        exported.update_ranges(program, env, [])
    return results


def _edited_nodes(changed: Iterable[fx.Node], module: fx.GraphModule) -> set[fx.Node]:
    nodes = set(changed)
    for node in nodes:
        if not isinstance(node, fx.Node):
            raise TypeError(f"changed takes nodes, not {node!r}")
        if node._erased:
            raise ValueError(f"changed has the erased node {node.name}; list its former users")
        if node.graph is not module.graph and node.graph.owning_module not in module.modules():
            raise ValueError(f"changed has the node {node.name}, which is of another graph")
    return nodes


def propagate(
    program: _Program,
    /,
    *inputs: Any,
    changed: Iterable[fx.Node] | None = None,
    cuda: _Gpu = None,
    **keywords: Any,
) -> Any:
    """Refreshes each node's `meta["val"]` by Faux's rules, and returns the graph's results.

    It starts from `inputs` and `keywords`, or else from the placeholders' values. An
    ExportedProgram takes its user's inputs alone. The values are PyTorch's own fake tensors, as
    under `torch.no_grad`. With `changed`, it refreshes only what those nodes affect. `cuda` is as
    in patch_pytorch. After an error, all nodes and the ShapeEnv are as they were.
    """
    module = program.graph_module if isinstance(program, torch.export.ExportedProgram) else program
    if not isinstance(module, fx.GraphModule):
        raise TypeError(
            f"propagate takes a GraphModule or an ExportedProgram, not {type(program).__name__}"
        )
    given = _given_values(program, inputs, keywords)
    if changed is not None:
        nodes = _edited_nodes(changed, module)
        with contextlib.suppress(refresh.WholeGraphError):
            if not given:
                return _part(program, module, nodes, cuda)
    return _whole(program, module, given, cuda)
