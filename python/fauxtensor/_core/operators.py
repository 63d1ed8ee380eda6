"""Finds operators from the ways in which people name them."""

from collections.abc import Sequence

import torch
from torch._library import custom_ops, utils

Overload = torch._ops.OpOverload
Operator = str | Overload | torch._ops.OpOverloadPacket | custom_ops.CustomOpDef


def overload_named(name: str) -> Overload:
    return utils.lookup_op(name)


def overloads_of(op: Operator) -> list[Overload]:
    """Those that the dispatcher knows, which leaves out TorchScript's own."""
    if isinstance(op, custom_ops.CustomOpDef):
        op = op._opoverload
    if isinstance(op, str):
        namespace, _, name = op.rpartition("::")
        try:
            found = getattr(torch.ops, namespace or "aten")
            for part in name.split("."):
                found = getattr(found, part)
        except AttributeError:
            raise ValueError(f"there is no operator named {op!r}") from None
        op = found
    if isinstance(op, torch._ops.OpOverloadPacket):
        overloads = [getattr(op, name) for name in op.overloads()]
    elif isinstance(op, Overload):
        overloads = [op]
    else:
        raise TypeError(f"expected an operator, such as torch.ops.aten.add.Tensor, not {op!r}")
    return [each for each in overloads if torch._C._dispatch_has_kernel(each.name())]


def call_of(name: str, values: Sequence[object]) -> tuple[tuple[object, ...], dict[str, object]]:
    """The positional and the keyword arguments, of values in the order of the schema."""
    arguments = overload_named(name)._schema.arguments
    by_name = zip(arguments, values, strict=False)
    keywords = {argument.name: value for argument, value in by_name if argument.kwarg_only}
    return tuple(values[: len(values) - len(keywords)]), keywords
