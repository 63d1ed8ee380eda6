"""Lowers a .pt2 file to a small IR of its own, with symbolic types.

    ./dev python examples/lower.py model.pt2

Faux reads the file and infers the types. This is all that an importer has left to write.
"""

import sys
from typing import Any

import torch

import fauxtensor


def formula(tree: fauxtensor.SizeTree) -> str:
    if tree.op == "constant":
        return str(tree.value)
    if tree.op == "symbol":
        return f"${tree.name}"
    return f"({tree.op} {' '.join(map(formula, tree.operands))})"


def type_of(value: Any) -> str:
    if isinstance(value, fauxtensor.TensorInfo):
        sizes = ", ".join(formula(fauxtensor.tree(size)) for size in value.sizes)
        return f"{str(value.dtype).removeprefix('torch.')}<{sizes}>"
    if isinstance(value, torch.SymInt):
        return f"index<{formula(fauxtensor.tree(value))}>"
    return type(value).__name__


def operand(argument: Any) -> str:
    if isinstance(argument, fauxtensor.GraphValue):
        return f"%{argument.name}"
    if isinstance(argument, fauxtensor.Subgraph):
        return f"region({operand(argument.inputs)} -> {operand(argument.outputs)})"
    if isinstance(argument, list):
        return f"[{', '.join(map(operand, argument))}]"
    return repr(argument)


def lower(path: str) -> list[str]:
    run = fauxtensor.Graph.load(path).propagate()
    lines = [f"symbol ${each.name} in [{each.min}, {each.max}]" for each in run.symbols.list]
    lines += [f"{each.kind} {formula(fauxtensor.tree(each.condition))}" for each in run.guards]
    for value in run.values:
        operands = ", ".join(f"{name}={operand(each)}" for name, each in value.arguments.items())
        lines.append(f"%{value.name}: {type_of(value.value)} = {value.op}({operands})")
    return [*lines, f"return {operand(run.outputs)}"]


if __name__ == "__main__":
    print(*lower(sys.argv[1]), sep="\n")
