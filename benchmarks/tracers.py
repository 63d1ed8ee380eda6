"""Times PyTorch's tracers on a Llama with and without Faux, and prints the ratios."""

import argparse
import contextlib
import functools
import gc
import time
from collections.abc import Callable

import torch
from graphs import Logits
from torch.fx.passes.fake_tensor_prop import FakeTensorProp
from turns import best_in_turns

import fauxtensor


def export(model: torch.nn.Module, symbolic: bool) -> torch.export.ExportedProgram:
    dynamic = ({0: torch.export.Dim.AUTO, 1: torch.export.Dim.AUTO},) if symbolic else None
    return torch.export.export(
        model, (torch.zeros(2, 16, dtype=torch.long),), None, dynamic_shapes=dynamic
    )


def seconds(work: Callable[[], object]) -> float:
    gc.collect()
    start = time.process_time()
    work()
    return time.process_time() - start


def compare(
    name: str, ours: Callable[[], object], theirs: Callable[[], object], rounds: int
) -> None:
    faux, pytorch = best_in_turns((lambda: seconds(ours), lambda: seconds(theirs)), rounds)
    print(f"{name}: Faux {faux:.3f} s, PyTorch {pytorch:.3f} s, {pytorch / faux:.2f}x", flush=True)


def propagate_in_torch(module: torch.fx.GraphModule) -> None:
    inputs = [node.meta["val"] for node in module.graph.find_nodes(op="placeholder")]
    with torch.no_grad():
        FakeTensorProp(module, inputs[-1].fake_mode).propagate_dont_convert_inputs(*inputs)


def trace(model: torch.nn.Module, symbolic: bool, patched: bool) -> None:
    with fauxtensor.patch_pytorch() if patched else contextlib.nullcontext():
        export(model, symbolic).run_decompositions()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layers", type=int, default=32)
    parser.add_argument("--rounds", type=int, default=3, help="of export and decomposition")
    options = parser.parse_args()
    model = Logits(options.layers).eval()
    for name, symbolic in ("static", False), ("symbolic", True):
        module = export(model, symbolic).graph_module
        ours = functools.partial(fauxtensor.propagate, module)
        compare(f"propagate, {name}", ours, functools.partial(propagate_in_torch, module), 5)
        if options.rounds > 0:
            run = functools.partial(trace, model, symbolic)
            sides = functools.partial(run, True), functools.partial(run, False)
            compare(f"export and decomposition, {name}", *sides, options.rounds)


if __name__ == "__main__":
    main()
