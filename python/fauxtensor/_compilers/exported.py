"""What an ExportedProgram says of its inputs: their structure, sizes and ranges."""

import inspect
from collections.abc import Iterator
from typing import Any

import torch
from torch import fx
from torch.export import ExportedProgram
from torch.utils import _pytree

from fauxtensor._compilers.graph_run import placeholders_of, stored
from fauxtensor._compilers.pytorch_calls import Arguments, Keywords

# The value that an input had before propagate gave it another.
_AS_EXPORTED = "fauxtensor_exported_val"


def bind(program: ExportedProgram, args: Arguments, kwargs: Keywords) -> dict[fx.Node, Any]:
    """The placeholder of each of the user's inputs."""
    specs = zip(placeholders_of(program.graph_module), program.graph_signature.input_specs)  # noqa: B905
    nodes = [node for node, spec in specs if spec.kind.name == "USER_INPUT"]
    leaves = _pytree.tree_leaves(args)
    is_flat = not kwargs and not any(map(_has_keys, args))
    if is_flat or program.call_spec.in_spec is None:
        if len(leaves) != len(nodes):
            names = ", ".join(node.name for node in nodes)
            raise TypeError(
                f"the graph has {len(nodes)} inputs ({names}), but {len(leaves)} are given"
            )
        return dict(zip(nodes, leaves, strict=True))
    positional, keywords = _pytree.tree_unflatten(nodes, program.call_spec.in_spec)
    kwargs = dict(zip(keywords, args[len(positional) :], strict=False)) | kwargs
    wanted = _by_path(positional, keywords)
    given = _by_path(args[: len(positional)], kwargs)
    if wanted.keys() != given.keys() or len(args) > len(positional) + len(keywords):
        raise TypeError(f"the program takes {', '.join(wanted)}, but gets {', '.join(given)}")
    return {node: given[path] for path, node in wanted.items()}


def _has_keys(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_has_keys, value))
    return not _pytree.tree_is_leaf(value)


def _by_path(args: Any, kwargs: Keywords) -> dict[str, Any]:
    return {
        name + _pytree.keystr(path): leaf
        for name, tree in (("args", args), ("kwargs", kwargs))
        for path, leaf in _pytree.tree_leaves_with_path(tree)
    }


def _numbers(node: fx.Node, given: Any) -> Iterator[tuple[str, Any, Any]]:
    """The name of each size or constant, what it was at the export, and what it is now."""
    exported = node.meta.get(_AS_EXPORTED, stored(node))
    if not isinstance(exported, torch.Tensor):
        if isinstance(exported, int | float | str | torch.SymInt):
            yield node.name, exported, given
        return
    if not isinstance(given, torch.Tensor) or given.dim() != exported.dim():
        found = list(given.shape) if isinstance(given, torch.Tensor) else repr(given)
        raise ValueError(
            f"the input {node.name} was exported as {list(exported.shape)}, not {found}"
        )
    for dim, sizes in enumerate(zip(exported.shape, given.shape, strict=True)):
        yield f"{node.name}.size({dim})", *sizes


def _require(condition: Any, message: str) -> None:
    """On the caller's own symbols, it becomes a guard."""
    if not isinstance(condition, torch.SymBool):
        condition = bool(condition)
    torch._check_value(condition, lambda: message)


def check(program: ExportedProgram, given: dict[fx.Node, Any]) -> None:
    """Raises for inputs at which the graph need not do what the model does."""
    from torch.utils._sympy.interp import sympy_interp
    from torch.utils._sympy.reference import PythonReferenceAnalysis

    numbers = [each for item in given.items() for each in _numbers(*item)]
    symbolic = [each for each in numbers if isinstance(each[1], torch.SymInt)]
    values: dict[Any, Any] = {}
    names: dict[Any, str] = {}
    for name, exported, value in symbolic:
        expr = exported.node.expr
        if len(expr.free_symbols) == 1 and expr.is_polynomial() and expr.as_poly().is_linear:
            (symbol,), (factor, constant) = expr.free_symbols, expr.as_poly().all_coeffs()
            values.setdefault(symbol, (value - int(constant)) // int(factor))
            names.setdefault(symbol, f"{name} = {value}")

    def evaluate(expr: Any) -> Any:
        return sympy_interp(PythonReferenceAnalysis, values, expr)

    def require(fact: Any) -> None:
        if fact.free_symbols and fact.free_symbols <= values.keys():
            causes = ", ".join(f"{each} from {names[each]}" for each in fact.free_symbols)
            _require(evaluate(fact), f"the program was exported for {fact}, but has {causes}")

    for name, exported, value in numbers:
        if isinstance(exported, torch.SymInt):
            if not exported.node.expr.free_symbols <= values.keys():
                continue
            wanted = evaluate(exported.node.expr)
        else:
            wanted = exported
        _require(
            value == wanted,
            f"{name} was exported as {exported} and must be {wanted!r}, not {value!r}",
        )
    at_0_or_1 = {each for each, value in values.items() if type(value) is int and value < 2}
    for fact in _facts(program, symbolic[0][1].node.shape_env if symbolic else None, at_0_or_1):
        require(fact)
    if program._guards_code and symbolic and not symbolic[0][1].node.shape_env.guards:
        _check_saved_guards(program, given)


def _check_saved_guards(program: ExportedProgram, given: dict[fx.Node, Any]) -> None:
    """A program that was loaded has its guards only as code, which its module runs first."""
    from torch.export import _unlift

    signature = inspect.signature(program.module(check_guards=False).forward)
    if program.example_inputs is None:
        raise ValueError("the program's guards cannot be checked, since it has no example inputs")
    paths = _unlift._get_input_paths(program.example_inputs, signature)
    code = _unlift._force_ep_signature_match(program._guards_code, paths)
    code = _unlift._force_gm_signature_match(code, signature)
    inputs = [given[node] for node in placeholders_of(program.graph_module) if node in given]
    try:
        _unlift._convert_guards_code_to_fn(code, paths)(*inputs)
    except AssertionError as error:
        raise ValueError(f"the program was not exported for these inputs: {error}") from None


def _facts(program: ExportedProgram, env: Any, at_0_or_1: set[Any]) -> Iterator[Any]:
    """By PyTorch's convention a graph also holds at 0 and 1, although it was traced as if not."""
    import sympy

    for expr, allowed in program.range_constraints.items():
        if isinstance(allowed.lower, sympy.Integer) and allowed.lower > 2:
            yield sympy.Ge(expr, allowed.lower, evaluate=False)
        if isinstance(allowed.upper, sympy.Integer):
            yield sympy.Le(expr, allowed.upper, evaluate=False)
    for guard in getattr(env, "guards", ()):
        fact = env.replace(guard.expr)
        if isinstance(fact, sympy.Eq) or at_0_or_1.isdisjoint(fact.free_symbols):
            yield fact


def remember_inputs(given: dict[fx.Node, Any]) -> None:
    for node in given:
        if "val" in node.meta:
            node.meta.setdefault(_AS_EXPORTED, node.meta["val"])


def update_ranges(program: ExportedProgram, env: Any, nodes: list[fx.Node]) -> None:
    """Lists the new symbols in the values of `nodes`, and narrows what a new guard has narrowed."""
    from torch.fx.experimental.symbolic_shapes import free_symbols

    ranges = program.range_constraints
    for node in nodes:
        for symbol in free_symbols(_pytree.tree_leaves(node.meta.get("val"))):
            ranges.setdefault(symbol, env.var_to_range[symbol])
    for symbol, listed in ranges.items():
        now = env.var_to_range.get(symbol, listed)
        # The ShapeEnv starts a size at 2, where the program lets it be 0 or 1.
        lower = max(listed.lower, now.lower) if now.lower > 2 else listed.lower
        if (lower, min(listed.upper, now.upper)) != (listed.lower, listed.upper):
            ranges[symbol] = type(listed)(lower, min(listed.upper, now.upper))
