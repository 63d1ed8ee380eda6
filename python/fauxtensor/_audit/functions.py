"""Makes an operator of an autograd.Function for a while, so that it can be audited."""

import contextlib
import inspect
import re
from collections.abc import Callable, Iterator, Sequence

import torch
from torch.utils._pytree import tree_leaves

NAMESPACE = "autograd_function"

Function = type[torch.autograd.Function]

# Those that are being audited, by the names of their operators.
wrapped: dict[str, Function] = {}

_TYPES = {
    bool: "bool",
    int: "int",
    float: "float",
    str: "str",
    type(None): "Tensor?",
    torch.dtype: "ScalarType",
}


def _schema_type(value: object) -> str | None:
    return "Tensor" if isinstance(value, torch.Tensor) else _TYPES.get(type(value))


def _argument_names(function: Function, count: int) -> list[str]:
    parameters = inspect.signature(function.forward).parameters.values()
    names = [each.name for each in parameters if each.kind != each.VAR_POSITIONAL]
    takes_context = function.setup_context is torch.autograd.Function.setup_context
    names = names[1:] if takes_context else names
    return [names[i] if i < len(names) and names[i].isascii() else f"arg{i}" for i in range(count)]


def _declares_mutation(function: Function) -> bool:
    methods = (inspect.unwrap(function.forward), function.setup_context)
    return any("mark_dirty" in method.__code__.co_names for method in methods)


class Wrapper:
    """Arguments that a schema has no type for stay out of it, and reach each call as they are."""

    def __init__(self, function: Function, args: Sequence[object]) -> None:
        self._example = list(args)
        self._positions = [i for i, value in enumerate(args) if _schema_type(value)]
        self._copies = _declares_mutation(function)
        names = _argument_names(function, len(args))
        declared = ", ".join(f"{_schema_type(args[i])} {names[i]}" for i in self._positions)
        self.name = NAMESPACE + "::" + re.sub(r"\W", "_", function.__name__, flags=re.ASCII)
        self.schema = f"{self.name}({declared}) -> Tensor[]"
        self.args = tuple(args[i] for i in self._positions)

    def adapt(self, function: Callable[..., object]) -> Callable[..., object]:
        def kernel(*given: object) -> list[torch.Tensor]:
            args = self._example.copy()
            for position, value in zip(self._positions, given, strict=True):
                copy = self._copies and isinstance(value, torch.Tensor)
                args[position] = torch.clone(value) if copy else value  # type: ignore[arg-type]
            return [x for x in tree_leaves(function(*args)) if isinstance(x, torch.Tensor)]

        return kernel


@contextlib.contextmanager
def as_operator(function: Function, args: Sequence[object]) -> Iterator[Wrapper]:
    wrapper = Wrapper(function, args)
    with torch.library._scoped_library(NAMESPACE, "FRAGMENT") as library:
        name = library.define(wrapper.schema.removeprefix(NAMESPACE + "::"))
        library.impl(name, wrapper.adapt(function.apply), "CompositeImplicitAutograd")
        wrapped[wrapper.name] = function
        try:
            yield wrapper
        finally:
            del wrapped[wrapper.name]
