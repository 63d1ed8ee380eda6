"""Times PyTorch's tracers on a Llama with and without Faux, and prints the ratios."""

import argparse
import contextlib
import functools
import gc
import time
from collections.abc import Callable

import torch
from graphs import Logits
from torch._inductor.fx_utils import FakeTensorUpdater
from torch._inductor.virtualized import V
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


def time_edits(module: torch.fx.GraphModule, refresh: Callable[[torch.fx.Node], object]) -> float:
    """For each layer in turn, its activation becomes another and the values are refreshed."""
    silu, gelu = torch.ops.aten.silu.default, torch.ops.aten.gelu.default
    nodes = [node for node in module.graph.nodes if node.target in (silu, gelu)]

    def edit() -> None:
        for node in nodes:
            node.target = gelu if node.target is silu else silu
            refresh(node)

    return seconds(edit) / len(nodes)


def compare_edits(name: str, module: torch.fx.GraphModule) -> None:
    mode = module.graph.find_nodes(op="placeholder")[-1].meta["val"].fake_mode
    updater = FakeTensorUpdater(module.graph)

    def in_inductor(_node: torch.fx.Node) -> None:
        with V.set_fake_mode(mode), torch.no_grad():
            updater.incremental_update()

    ways = (
        lambda node: fauxtensor.propagate(module, changed=[node]),
        lambda _: fauxtensor.propagate(module),
        in_inductor,
    )
    # Each way edits twice, so that the next finds the graph as it was.
    sides = [lambda way=way: min(time_edits(module, way) for _ in "12") for way in ways]
    part, whole, inductor = best_in_turns(sides, 3)
    print(
        f"one edit, {name}: changed {part * 1e3:.2f} ms, whole {whole / part:.0f}x that, "
        f"FakeTensorUpdater {inductor / part:.0f}x that",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layers", type=int, default=16)
    parser.add_argument("--rounds", type=int, default=3, help="of export and decomposition")
    options = parser.parse_args()
    model = Logits(options.layers).eval()
    for name, symbolic in ("static", False), ("symbolic", True):
        module = export(model, symbolic).graph_module
        ours = functools.partial(fauxtensor.propagate, module)
        compare(f"propagate, {name}", ours, functools.partial(propagate_in_torch, module), 5)
        compare_edits(name, module)
        if options.rounds > 0:
            run = functools.partial(trace, model, symbolic)
            sides = functools.partial(run, True), functools.partial(run, False)
            compare(f"export and decomposition, {name}", *sides, options.rounds)


if __name__ == "__main__":
    main()
