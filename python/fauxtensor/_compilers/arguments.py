"""The types of `GraphValue.arguments`. graphs.cc of the bindings makes them."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self


class Arguments(tuple[Any, ...]):
    """A node's operands and attributes, by their position or by their name in the schema."""

    __module__ = "fauxtensor"
    names: tuple[str, ...]

    def __new__(cls, values: Iterable[Any], names: Iterable[str] = ()) -> Self:
        arguments = super().__new__(cls, values)
        arguments.names = tuple(names)
        return arguments

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, str):
            return super().__getitem__(key)
        if key not in self.names:
            raise KeyError(f"{key!r} is none of the arguments {', '.join(self.names)}")
        return super().__getitem__(self.names.index(key))

    def items(self) -> list[tuple[str, Any]]:
        return list(zip(self.names, self, strict=True))


class Subgraph(NamedTuple):
    """A branch or a body among the arguments of a higher-order operator."""

    inputs: Sequence[Any]
    outputs: Sequence[Any]
