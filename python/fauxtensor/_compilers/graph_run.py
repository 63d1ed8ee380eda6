"""Runs the nodes of an FX graph on PyTorch's fake tensors, by Faux's rules."""

import contextlib
import operator
import re
from collections.abc import Collection, Container, Iterator, Sequence
from typing import Any

import torch
from torch import fx
from torch._subclasses import fake_tensor
from torch.fx.node import map_aggregate, map_arg
from torch.utils import _pytree

from fauxtensor import _engine
from fauxtensor._compilers import conversions, cross_check, pytorch_calls, undo
from fauxtensor._compilers.pytorch_calls import Arguments, Keywords, Mode
from fauxtensor._core import errors
from fauxtensor._core.operators import Overload
from fauxtensor._engine import Refusal

MISSING: Any = object()
_OVERRIDE = "allow_non_fake_inputs_override"


def stored(node: fx.Node) -> Any:
    """Dynamo has its own name for the value."""
    return node.meta.get("val", node.meta.get("example_value", MISSING))


def placeholders_of(module: fx.GraphModule) -> list[fx.Node]:
    return list(module.graph.find_nodes(op="placeholder"))


def _source_line(node: fx.Node) -> str | None:
    frames = re.findall(r'File "(.*)", line (\d+).*\n *(.*)', node.stack_trace or "")
    own = [frame for frame in frames if "/torch/" not in frame[0]] or frames
    return "{}:{}: {}".format(*own[-1]) if own else None


def error_at(node: fx.Node, values: dict[fx.Node, Any], error: Exception) -> Exception:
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

    def __init__(self, run: "Run", module: fx.GraphModule) -> None:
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
        inputs = placeholders_of(self._module)
        known = (each.operands for each in siblings if each.operands is not None)
        given = [operands for operands in known if len(operands) == len(inputs)]
        known_before = tuple(map(stored, inputs))
        if given or not any(value is MISSING for value in known_before):
            self(*(given[0] if given else map(self._run.admit, known_before)))


def _leave_contexts(failed: fx.Node, values: dict[fx.Node, Any]) -> None:
    """Dynamo writes `with autocast():` and its like as two calls, and the second must still run."""
    node = failed.next
    while node.op != "root":
        given = [values.get(each, MISSING) for each in node.all_input_nodes]
        takes_no_data = not any(
            each is MISSING or isinstance(each, torch.Tensor | torch.SymInt)
            for each in _pytree.tree_leaves(given)
        )
        if node.op == "call_function" and takes_no_data:
            args, kwargs = map_arg((node.args, node.kwargs), values.__getitem__)
            with contextlib.suppress(Exception):
                values[node] = node.target(*args, **kwargs)  # type: ignore[operator]
        node = node.next


def _sizes_of(values: list[Any]) -> list[str]:
    leaves = _pytree.tree_leaves(values)
    return [str(each.shape) for each in leaves if isinstance(each, torch.Tensor)]


def _still_bounds(env: Any, old: Any, fresh: Any, graph: fx.Graph) -> bool:
    """A tighter bound than the operator's own must come from an assertion in the graph."""
    if old not in env.var_to_range or env.var_to_range[old].upper >= env.var_to_range[fresh].upper:
        return old in env.var_to_range
    checks = (node for node in graph.nodes if re.search("_assert|_check", str(node.target)))
    conditions = (stored(each) for node in checks for each in node.all_input_nodes)
    return any(
        each is MISSING or (isinstance(each, torch.SymBool) and old in each.node._expr.free_symbols)
        for each in conditions
    )


class Run:
    """It changes no node until `finish`."""

    def __init__(self, mode: Any, cuda: _engine.DeviceProfile | str | None) -> None:
        self._owner = mode
        if type(mode) is conversions.CPP_MODE:
            mode = conversions.python_mode(shape_env=mode.shape_env)
        self._mode: Mode = mode
        # The memos of unbacked sizes are those of an earlier run.
        mode.epoch += 1
        self._router = pytorch_calls.Router(cuda)
        self._values: dict[fx.Node, Any] = {}
        self._bindings: dict[fx.Node, Any] = {}
        # By a tensor's id, the node that keeps that very tensor, and not yet a snapshot.
        self._keepers: dict[int, fx.Node] = {}
        self._conversions = conversions.Conversions()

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
        if _engine.is_fake(value) or conversions.is_fake_of_cpp_mode(value):
            value = self._conversions.to_mode(self._mode, value)
        elif not self._mode.is_our_fake(value):
            value = self._mode.from_tensor(value, static_shapes=True)
        copy = self._router.copy(self._mode, value)
        if copy is None:
            return value
        copy.constant = value.constant
        return copy.requires_grad_() if value.requires_grad else copy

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
        placeholders = placeholders_of(module)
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
                result = MISSING if autocast else self._by_rule(node, args, kwargs)
                if result is not MISSING:
                    if self._keep(node, result):
                        values[node] = result
                        continue
                elif target is operator.getitem and type(args[0]) in (list, tuple):
                    result = args[0][args[1]]
                else:
                    map_aggregate((args, kwargs), self._protect)
                    result = self._other_node(module, node, args, kwargs)
                    autocast = torch._C._is_any_autocast_enabled()
            except BaseException as error:
                _leave_contexts(node, values)
                if not isinstance(error, Exception):
                    raise
                raise error_at(node, values, error) from error
            values[node] = result
            snapshots[node] = self._snapshot(result)
        return result

    def one_node(self, module: fx.GraphModule, node: fx.Node, values: dict[fx.Node, Any]) -> Any:
        """Its result, from `values` of its inputs. It must change none of their layouts."""
        args, kwargs = map_arg((node.args, node.kwargs), values.__getitem__)
        try:
            result = self._by_rule(node, args, kwargs)
            if result is MISSING:
                with self.isolated():
                    args, kwargs = self.admit((args, kwargs))
                    result = self._other_node(module, node, args, kwargs)
            return self._snapshot(result)
        except Exception as error:
            raise error_at(node, values, error) from error

    def _by_rule(self, node: fx.Node, args: Arguments, kwargs: Keywords) -> Any:
        """The node's result without the mode, or MISSING."""
        target = node.target
        if type(target) is not Overload:
            return MISSING
        if target._schema.is_mutable:
            map_aggregate((args, kwargs), self._protect)
        result = self._router.ask(self._mode, target, args, kwargs)
        return MISSING if type(result) is Refusal else self._bind_unbacked(node, result)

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
        with undo.attributes_of(module):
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
        """A size that depends on values keeps its symbol, if what is known of that still holds."""
        env = self._mode.shape_env
        if env is None or not env.pending_fresh_unbacked_symbols:
            return result
        from torch.fx.experimental import symbolic_shapes

        fresh = symbolic_shapes.compute_unbacked_bindings(env, result) or {}
        old = symbolic_shapes.resolve_unbacked_bindings(env, node.meta.get("unbacked_bindings"))
        earlier = {path: symbol for symbol, path in (old or {}).items()}
        inputs = [each for each in node.all_input_nodes if stored(each) is not MISSING]
        now = [self._values.get(each, stored(each)) for each in inputs]
        if _sizes_of(now) != _sizes_of(list(map(stored, inputs))):
            earlier = {}
        for symbol, path in fresh.items():
            if path in earlier and not _still_bounds(env, earlier[path], symbol, node.graph):
                del earlier[path]
        for symbol, path in fresh.items():
            if path in earlier:
                env._rename_unbacked_to(symbol, earlier[path])
        self._bindings[node] = {earlier.get(path, symbol): path for symbol, path in fresh.items()}
        return result

    @property
    def makers_of_unknowns(self) -> Collection[fx.Node]:
        return self._bindings

    def for_owner(self, value: Any) -> Any:
        """`value` in the graph's own mode."""

        def convert(each: Any) -> Any:
            is_ours = self._mode.is_our_fake(each)
            return self._conversions.to_mode(self._owner, each) if is_ours else each

        return value if self._owner is self._mode else map_aggregate(value, convert)

    def finish(self, values: dict[fx.Node, Any]) -> None:
        """Gives the nodes their new values. `values` are those that `graph` has not noted."""
        for node, value in (self._values | values).items():
            is_module = node.op == "get_attr" and not isinstance(value, torch.Tensor)
            if not is_module:
                node.meta["val"] = self.for_owner(value)
        for node, bindings in self._bindings.items():
            node.meta["unbacked_bindings"] = bindings
