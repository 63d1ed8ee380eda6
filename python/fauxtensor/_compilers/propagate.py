"""propagate: refreshes the fake tensors that an FX graph keeps in `node.meta["val"]`."""

import contextlib
import operator
import re
from collections.abc import Container, Iterator, Sequence
from typing import Any

import torch
from torch import fx
from torch._subclasses import fake_tensor
from torch.fx.node import map_aggregate, map_arg
from torch.utils import _pytree

from fauxtensor import _engine
from fauxtensor._compilers import cross_check, patch_pytorch, pytorch_calls
from fauxtensor._compilers.pytorch_calls import Arguments, Keywords, Mode
from fauxtensor._core import errors
from fauxtensor._core.operators import Overload
from fauxtensor._engine import Refusal

_MISSING: Any = object()
_SYMBOLS = (torch.SymInt, torch.SymFloat, torch.SymBool)


def _stored(node: fx.Node) -> Any:
    """Dynamo has its own name for the value."""
    return node.meta.get("val", node.meta.get("example_value", _MISSING))


def _placeholders(module: fx.GraphModule) -> list[fx.Node]:
    return list(module.graph.find_nodes(op="placeholder"))


def _source_line(node: fx.Node) -> str | None:
    frames = re.findall(r'File "(.*)", line (\d+).*\n *(.*)', node.stack_trace or "")
    own = [frame for frame in frames if "/torch/" not in frame[0]] or frames
    return "{}:{}: {}".format(*own[-1]) if own else None


def _error_at(node: fx.Node, values: dict[fx.Node, Any], error: Exception) -> Exception:
    lines = [str(error).rstrip(), f"  node: {node.name} = {node._pretty_print_target(node.target)}"]
    if source := _source_line(node):
        lines.append(f"  source: {source}")
    lines += [
        f"  input: {each.name} = {cross_check.describe(values[each])}"
        for each in node.all_input_nodes
        if each in values
    ]
    name = type(error).__name__
    kind: type[Exception] = RuntimeError
    if "DataDependent" in name or "DynamicOutput" in name:
        kind = errors.DataDependentError
    elif "Unsupported" in name:
        kind = errors.UnsupportedOperatorError
    return kind("\n".join(lines))


class _Subgraph:
    """Stands for a graph among the arguments of a higher-order operator, which calls it."""

    def __init__(self, run: "_Run", module: fx.GraphModule) -> None:
        self._run = run
        self._module = module
        self.operands: Arguments | None = None

    def __call__(self, *operands: Any) -> Any:
        self.operands = operands
        return self._run.graph(self._module, operands)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._module, name)

    def __repr__(self) -> str:
        return "a graph"

    def run_if_skipped(self, siblings: Sequence["_Subgraph"]) -> None:
        """PyTorch needs no condition of a loop, for example, to find the loop's results."""
        if self.operands is not None:
            return
        inputs = _placeholders(self._module)
        known = (each.operands for each in siblings if each.operands is not None)
        given = [operands for operands in known if len(operands) == len(inputs)]
        stored = tuple(map(_stored, inputs))
        if given or not any(value is _MISSING for value in stored):
            self(*(given[0] if given else map(self._run.admit, stored)))


class _Run:
    """It changes no node until `finish`."""

    def __init__(self, mode: Mode, cuda: _engine.DeviceProfile | str | None) -> None:
        self._mode = mode
        self._router = pytorch_calls.Router(cuda)
        self._values: dict[fx.Node, Any] = {}
        self._bindings: dict[fx.Node, Any] = {}
        # By a tensor's id, the node that keeps that very tensor, and not yet a snapshot.
        self._keepers: dict[int, fx.Node] = {}

    @contextlib.contextmanager
    def isolated(self) -> Iterator[None]:
        """The calls that must go through the mode come back to Faux's rules."""
        mode, thread = self._mode, fake_tensor.fake_tensor_tls
        with contextlib.ExitStack() as stack:
            if "dispatch" not in vars(mode):
                vars(mode)["dispatch"] = self._dispatch
                stack.callback(vars(mode).pop, "dispatch")
            stack.callback(setattr, thread, _OVERRIDE, getattr(thread, _OVERRIDE))
            setattr(thread, _OVERRIDE, True)
            # The memos of unbacked sizes are those of an earlier run.
            mode.epoch += 1
            stack.enter_context(torch.no_grad())
            stack.enter_context(mode)
            yield

    def _dispatch(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return self._router.dispatch(self._mode, op, types, tuple(args), kwargs or {})

    def admit(self, value: Any) -> Any:
        """`value` with tensors of the mode, which a node may change without harm."""
        return map_aggregate(value, self._admit_one)

    def _admit_one(self, value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return value
        if _engine.is_fake(value):
            value = self._from_faux(value)
        elif not self._mode.is_our_fake(value):
            value = self._mode.from_tensor(value, static_shapes=True)
        copy = self._router.copy(self._mode, value)
        if copy is None:
            return value
        copy.constant = value.constant
        return copy.requires_grad_() if value.requires_grad else copy

    def _from_faux(self, tensor: torch.Tensor) -> torch.Tensor:
        with fake_tensor.unset_fake_temporarily():
            layout = tensor.shape, tensor.stride(), tensor.storage_offset()
            count = tensor.untyped_storage().nbytes() // tensor.element_size()
        base = torch.empty(count, dtype=tensor.dtype, device=tensor.device)
        return base.as_strided(*layout).requires_grad_(tensor.requires_grad)

    def _snapshot(self, value: Any) -> Any:
        """A later node, such as t_, may change the layout of the tensor itself."""
        copy = self._router.copy(self._mode, value)
        if copy is not None:
            return copy
        if isinstance(value, list | tuple | dict):
            return map_aggregate(value, self._snapshot)
        if isinstance(value, torch.Tensor) and not fake_tensor.is_fake(value):
            return self._snapshot(self._admit_one(value))
        return value

    def _protect(self, value: Any) -> None:
        """`value` is about to go to a node that may change it."""
        node = self._keepers.pop(id(value), None)
        if node is not None and self._values[node] is value:
            self._values[node] = self._snapshot(value)

    def graph(
        self, module: fx.GraphModule, inputs: Sequence[Any], kept: Container[fx.Node] = ()
    ) -> Any:
        """The placeholders in `kept` get no new value."""
        snapshots = self._values
        placeholders = _placeholders(module)
        if len(inputs) != len(placeholders):
            raise TypeError(f"a graph with {len(placeholders)} inputs gets {len(inputs)}")
        values = dict(zip(placeholders, inputs, strict=True))
        value_of = values.__getitem__
        autocast = torch._C._is_any_autocast_enabled()
        result = None
        for node in module.graph.nodes:
            if node.op == "placeholder":
                if node not in kept:
                    snapshots[node] = self.admit(values[node])
                continue
            try:
                args, target = map_arg(node.args, value_of), node.target
                kwargs = map_arg(node.kwargs, value_of) if node.kwargs else {}
                result = _MISSING if autocast else self._by_rule(node, args, kwargs)
                if result is not _MISSING:
                    if self._keep(node, result):
                        values[node] = result
                        continue
                elif target is operator.getitem and type(args[0]) in (list, tuple):
                    result = args[0][args[1]]
                else:
                    map_aggregate((args, kwargs), self._protect)
                    result = self._other_node(module, node, args, kwargs)
                    autocast = torch._C._is_any_autocast_enabled()
            except Exception as error:
                raise _error_at(node, values, error) from error
            values[node] = result
            snapshots[node] = self._snapshot(result)
        return result

    def _by_rule(self, node: fx.Node, args: Arguments, kwargs: Keywords) -> Any:
        """The node's result without the mode, or _MISSING."""
        target = node.target
        if type(target) is not Overload or "unbacked_bindings" in node.meta:
            return _MISSING
        if target._schema.is_mutable:
            map_aggregate((args, kwargs), self._protect)
        result = self._router.ask(self._mode, target, args, kwargs)
        return _MISSING if type(result) is Refusal else result

    def _keep(self, node: fx.Node, result: Any) -> bool:
        """Making a snapshot takes as long as the call, so a node keeps the tensor if it can."""
        if type(result) is not fake_tensor.FakeTensor or result.requires_grad:
            return False
        self._protect(result)
        self._keepers[id(result)] = node
        self._values[node] = result
        return True

    def _other_node(
        self, module: fx.GraphModule, node: fx.Node, args: Arguments, kwargs: Keywords
    ) -> Any:
        target: Any = node.target
        if node.op == "output":
            return args[0]
        if node.op == "get_attr":
            found = operator.attrgetter(target)(module)
            return self._admit_one(found)
        if node.op == "call_module":
            result = self._call_module(module.get_submodule(target), args, kwargs)
        elif node.op == "call_method":
            result = getattr(args[0], target)(*args[1:], **kwargs)
        elif isinstance(target, torch._ops.HigherOrderOperator):
            result = self._higher_order(target, args, kwargs)
        else:
            result = target(*args, **kwargs)
        return self._bind_unbacked(node, result)

    def _call_module(self, module: torch.nn.Module, args: Arguments, kwargs: Keywords) -> Any:
        if isinstance(module, fx.GraphModule) and not kwargs:
            return self.graph(module, args)
        # The module must not write to its real weights, as a norm does to its statistics.
        state = dict(module.named_parameters()) | dict(module.named_buffers())
        return torch.func.functional_call(module, dict(self.admit(state)), args, dict(kwargs))

    def _higher_order(self, op: Any, args: Arguments, kwargs: Keywords) -> Any:
        subgraphs: list[_Subgraph] = []

        def stand_in(value: Any) -> Any:
            if not isinstance(value, fx.GraphModule):
                return value
            subgraphs.append(_Subgraph(self, value))
            return subgraphs[-1]

        args, kwargs = map_aggregate((args, kwargs), stand_in)
        result = op(*args, **kwargs)
        for subgraph in subgraphs:
            subgraph.run_if_skipped(subgraphs)
        return result

    def _bind_unbacked(self, node: fx.Node, result: Any) -> Any:
        """A size that depends on values keeps the symbol that the node gave it before."""
        env = self._mode.shape_env
        if env is None or not env.pending_fresh_unbacked_symbols:
            return result
        from torch.fx.experimental import symbolic_shapes

        fresh = symbolic_shapes.compute_unbacked_bindings(env, result) or {}
        old = symbolic_shapes.resolve_unbacked_bindings(env, node.meta.get("unbacked_bindings"))
        earlier = {path: symbol for symbol, path in (old or {}).items()}
        for symbol, path in fresh.items():
            if path in earlier:
                env._rename_unbacked_to(symbol, earlier[path])
        self._bindings[node] = {earlier.get(path, symbol): path for symbol, path in fresh.items()}
        return result

    def finish(self) -> None:
        for node, value in self._values.items():
            is_module = node.op == "get_attr" and not isinstance(value, torch.Tensor)
            if not is_module:
                node.meta["val"] = value
        for node, bindings in self._bindings.items():
            node.meta["unbacked_bindings"] = bindings


_OVERRIDE = "allow_non_fake_inputs_override"


def _mode_of(values: Sequence[Any]) -> Mode:
    """The first that a value has. Given inputs come before those of the graph."""
    leaves = _pytree.tree_leaves(list(values))
    for leaf in leaves:
        if (mode := fake_tensor.maybe_get_fake_mode(leaf)) is not None:
            return mode
    from torch.fx.experimental.symbolic_shapes import ShapeEnv

    envs = [getattr(leaf.node, "shape_env", None) for leaf in leaves if isinstance(leaf, _SYMBOLS)]
    return Mode(shape_env=next(filter(None, envs), None) or ShapeEnv())


def _given_values(program: Any, inputs: Arguments) -> dict[fx.Node, Any]:
    is_export = isinstance(program, torch.export.ExportedProgram)
    nodes = _placeholders(program.graph_module if is_export else program)
    if is_export:
        specs = zip(nodes, program.graph_signature.input_specs, strict=True)
        nodes = [node for node, spec in specs if spec.kind.name == "USER_INPUT"]
        inputs = tuple(_pytree.tree_leaves(inputs))
    elif len(inputs) == 1 and isinstance(inputs[0], list | tuple) and len(inputs[0]) == len(nodes):
        inputs = inputs if isinstance(_stored(nodes[0]), list | tuple) else tuple(inputs[0])
    # A placeholder's argument is its default.
    required = [node for node in nodes if not node.args]
    if inputs and not len(required) <= len(inputs) <= len(nodes):
        names = ", ".join(node.name for node in nodes)
        raise TypeError(f"the graph has {len(nodes)} inputs ({names}), but {len(inputs)} are given")
    return dict(zip(nodes, inputs, strict=False))


def _input_value(node: fx.Node, given: dict[fx.Node, Any]) -> Any:
    value = given.get(node, _stored(node))
    if value is not _MISSING:
        return value
    if not node.args and node.users:
        raise ValueError(f'the input {node.name} has no meta["val"]; pass the inputs to propagate')
    return node.args[0] if node.args else None


def propagate(
    program: fx.GraphModule | torch.export.ExportedProgram,
    *inputs: Any,
    cuda: _engine.DeviceProfile | str | None = None,
) -> Any:
    """Refreshes each node's `meta["val"]` by Faux's rules, and returns the graph's results.

    It starts from `inputs`, or else from the placeholders' values. An ExportedProgram takes its
    user's inputs alone. The values are PyTorch's own fake tensors, as under `torch.no_grad`.
    `cuda` is as in patch_pytorch. After an error, all nodes are as they were.
    """
    module = program.graph_module if isinstance(program, torch.export.ExportedProgram) else program
    if not isinstance(module, fx.GraphModule):
        raise TypeError(
            f"propagate takes a GraphModule or an ExportedProgram, not {type(program).__name__}"
        )
    patch_pytorch.refuse_cpp_mode()
    given = _given_values(program, inputs)
    placeholders = _placeholders(module)
    values = [_input_value(node, given) for node in placeholders]
    mode = _mode_of([*given.values(), *map(_stored, placeholders)])
    run = _Run(mode, cuda)
    kept = {node for node in placeholders if node not in given and "val" in node.meta}
    with run.isolated():
        results = run.graph(module, [run.admit(value) for value in values], kept)
    run.finish()
    return results
