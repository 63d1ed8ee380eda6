"""Times a Llama's exported graph in Faux and in PyTorch, and prints the ratios."""

import argparse
import importlib
import json
import pathlib
import statistics
import subprocess
import sys
import tempfile
import time

import torch
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from turns import best_in_turns

SIZES = (4, 128)
INPUTS = {"static": [f"tokens={list(SIZES)}"], "symbolic": []}


class Logits(torch.nn.Module):
    def __init__(self, layers: int) -> None:
        super().__init__()
        transformers = importlib.import_module("transformers")
        # Narrow, so that PyTorch's time does not go to reading weights.
        config = transformers.LlamaConfig(
            vocab_size=256,
            hidden_size=64,
            intermediate_size=128,
            num_hidden_layers=layers,
            num_attention_heads=4,
            num_key_value_heads=2,
        )
        self.model = transformers.LlamaForCausalLM(config)

    def forward(self, tokens: torch.Tensor) -> object:
        return self.model(tokens, use_cache=False).logits


def export(layers: int, path: pathlib.Path) -> None:
    dynamic = ({0: torch.export.Dim.AUTO, 1: torch.export.Dim.AUTO},)
    example = (torch.zeros(2, 16, dtype=torch.long),)
    torch.export.save(
        torch.export.export(Logits(layers).eval(), example, None, dynamic_shapes=dynamic), path
    )


def propagate_in_torch(program: torch.export.ExportedProgram, symbolic: bool) -> float:
    """Seconds for one pass. Its cache stays warm for static sizes."""
    mode = FakeTensorMode(shape_env=ShapeEnv() if symbolic else None)
    state = program.state_dict | program.constants
    specs = program.graph_signature.input_specs
    inputs = [mode.from_tensor(state[s.target], static_shapes=True) for s in specs if s.target]
    inputs.append(
        mode.from_tensor(torch.zeros(SIZES, dtype=torch.long), static_shapes=not symbolic)
    )
    start = time.perf_counter()
    with mode, torch.no_grad():
        program.graph_module(*inputs)
    return time.perf_counter() - start


def process(*command: object) -> tuple[float, float]:
    """The median seconds of three runs, and the peak megabytes."""
    seconds = []
    for _ in range(3):
        start = time.perf_counter()
        child = subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL)
        peak = 0
        # A child's rusage would count this process, from which it was forked.
        while child.poll() is None:
            status = pathlib.Path(f"/proc/{child.pid}/status").read_text().split()
            peak = int(status[status.index("VmHWM:") + 1]) if "VmHWM:" in status else peak
            time.sleep(0.002)
        seconds.append(time.perf_counter() - start)
        if child.returncode != 0:
            raise SystemExit(f"{command[0]} failed")
    return statistics.median(seconds), peak / 1024


def time_faux(programs: pathlib.Path, path: pathlib.Path, inputs: list[str]) -> dict[str, float]:
    return dict(json.loads(subprocess.check_output([programs / "graph", path, *inputs])))


def propagation_times(programs: pathlib.Path, path: pathlib.Path, inputs: list[str]) -> list[float]:
    program = torch.export.load(path)
    rivals = (
        lambda: time_faux(programs, path, inputs)["propagate"],
        lambda: statistics.median(propagate_in_torch(program, not inputs) for _ in range(3)),
    )
    return best_in_turns(rivals, 5)


def compare_propagation(programs: pathlib.Path, path: pathlib.Path) -> None:
    print(f"  {len(torch.export.load(path).graph.nodes)} nodes")
    for name, inputs in INPUTS.items():
        ours, theirs = propagation_times(programs, path, inputs)
        times = f"Faux {ours * 1e3:.1f} ms, PyTorch {theirs * 1e3:.0f} ms"
        print(f"  {name}: {times}, {theirs / ours:.0f}x")


def compare(binaries: pathlib.Path, small: pathlib.Path, large: pathlib.Path) -> None:
    programs, (fixed,) = binaries / "benchmarks", INPUTS["static"]
    compare_propagation(programs, small)
    for name, inputs in INPUTS.items():
        ours, tenfold = time_faux(programs, small, inputs), time_faux(programs, large, inputs)
        print(
            f"{name}: ten times the layers take {tenfold['propagate'] / ours['propagate']:.1f}x, "
            f"and {tenfold['load'] / ours['load']:.1f}x to load"
        )
    seconds, memory = process(binaries / "cli/faux", "infer", small, "--input", fixed)
    _, large_memory = process(binaries / "cli/faux", "infer", large, "--input", fixed)
    _, idle_memory = process(binaries / "cli/faux", "ops")
    theirs, _ = process(sys.executable, __file__, "--only-torch", small)
    print(f"process: Faux {seconds:.2f} s, PyTorch {theirs:.1f} s, {theirs / seconds:.0f}x")
    growth = (large_memory - idle_memory) / (memory - idle_memory)
    print(f"memory: {memory - idle_memory:.0f} MB above `faux ops`")
    print(f"ten times the layers take {growth:.1f}x the memory")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=pathlib.Path, help="a folder to keep the exports in")
    parser.add_argument("--only-torch", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.only_torch:
        propagate_in_torch(torch.export.load(options.only_torch), symbolic=False)
        return
    with tempfile.TemporaryDirectory() as scratch:
        paths = {n: (options.keep or pathlib.Path(scratch)) / f"llama{n}.pt2" for n in (32, 320)}
        for layers, path in paths.items():
            if not path.exists():
                export(layers, path)
        compare(pathlib.Path(__file__).parent.parent / "bazel-bin", *paths.values())


if __name__ == "__main__":
    main()
