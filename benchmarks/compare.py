"""Times an operator call, a training step and a graph in Faux and in its peers."""

import argparse
import functools
import json
import pathlib
import statistics
import subprocess
import tempfile
import time
import timeit
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

import graphs
import torch
import training_step
from processes import in_new_process
from torch._subclasses import FakeTensorMode
from turns import best_in_turns

import fauxtensor

# The same cases as in operators.cc.
CASES = {
    "add": "tokens + other",
    "add_broadcast": "tokens + row",
    "mul_channels_last": "image * scale",
    "mul_scalar": "tokens * 0.5",
    "add_in_place": "tokens.add_(other)",
    "sigmoid_channels_last": "image.sigmoid()",
    "gelu": "gelu(tokens)",
    "where": "torch.where(mask, tokens, other)",
    "to_half": "tokens.to(torch.half)",
    "view": "tokens.view(8, 128, 8, 64)",
    "transpose": "tokens.transpose(1, 2)",
    "permute": "image.permute(0, 2, 3, 1)",
    "narrow": "tokens.narrow(1, 0, 64)",
    "expand": "row.expand(128, 512)",
    "select": "tokens.select(1, 0)",
    "unsqueeze": "tokens.unsqueeze(0)",
    "reshape": "tokens.reshape(1024, 512)",
    "sum": "tokens.sum(-1)",
    "amax": "tokens.amax(-1)",
    "argmax": "tokens.argmax(-1)",
    "any": "mask.any(1)",
    "cumsum": "tokens.cumsum(1)",
    "topk": "tokens.topk(4)",
    "linear": "linear(tokens, weight, row)",
    "matmul": "tokens.matmul(weight)",
    "tril": "matrix.tril()",
    "mean": "image.mean((2, 3), True)",
    "softmax": "tokens.softmax(-1)",
    "mm": "matrix.mm(weight)",
    "addmm": "torch.addmm(row, matrix, weight)",
    "bmm": "tokens.bmm(keys)",
    "conv2d": "torch.conv2d(image, filters, channels)",
    "max_pool2d": "max_pool2d_with_indices(image, 2)",
    "layer_norm": "torch.layer_norm(tokens, (512,), row, row)",
    "batch_norm": "torch.batch_norm(image, *[channels] * 4, True, 0.1, 1e-5, False)",
    "cat": "torch.cat((tokens, other), 1)",
    "index": "weight[indices]",
    "embedding": "torch.embedding(weight, indices)",
}
COLUMNS = {
    "infer": "Infer",
    "faux": "Faux C++",
    "meta": "meta C++",
    "python": "Faux Python",
    "torch": "FakeTensorMode",
    "torch_cpp": "CPP_FAKETENSOR",
}

# Nanoseconds by "column/case".
Times = dict[str, float]


def inputs() -> dict[str, object]:
    return {
        "torch": torch,
        "gelu": torch.nn.functional.gelu,
        "linear": torch.nn.functional.linear,
        "max_pool2d_with_indices": torch._C._nn.max_pool2d_with_indices,
        "tokens": torch.empty(8, 128, 512),
        "other": torch.empty(8, 128, 512),
        "keys": torch.empty(8, 512, 128),
        "row": torch.empty(512),
        "matrix": torch.empty(128, 512),
        "weight": torch.empty(512, 512),
        "image": torch.empty(8, 64, 56, 56, memory_format=torch.channels_last),
        "filters": torch.empty(64, 64, 3, 3),
        "channels": torch.empty(64),
        "scale": torch.empty(64, 1, 1),
        "mask": torch.empty(128, 512, dtype=torch.bool),
        "indices": torch.empty(32, dtype=torch.long),
    }


def pytorch_mode(in_cpp: bool) -> FakeTensorMode:
    if hasattr(torch._dynamo.config, "use_cpp_fake_tensor"):
        torch._dynamo.config.use_cpp_fake_tensor = in_cpp
    return FakeTensorMode()


# Each runs in a process of its own, so that PyTorch's calls never pass Faux's hook.
MODES: dict[str, Callable[[], AbstractContextManager[object]]] = {
    "python": fauxtensor.FakeMode,
    "torch": lambda: pytorch_mode(in_cpp=False),
}
if hasattr(torch._dynamo.config, "use_cpp_fake_tensor"):
    MODES["torch_cpp"] = lambda: pytorch_mode(in_cpp=True)


def time_step(column: str) -> float:
    with MODES[column]():
        return training_step.Trainer("cpu", training_step.LAYERS).fastest(nullcontext, 3)


def time_python(column: str, seconds: float) -> Times:
    times = {}
    with MODES[column]():
        names = inputs()
        for name, statement in CASES.items():
            timer = timeit.Timer(statement, globals=names, timer=time.thread_time)
            timer.timeit(5)  # Warms FakeTensorMode's cache.
            count = max(int(seconds * 20 / timer.timeit(20)), 1)
            times[f"{column}/{name}"] = timer.timeit(count) / count * 1e9
    return times


def time_cpp(program: pathlib.Path, seconds: float) -> Times:
    command = [str(program), "--benchmark_format=json", f"--benchmark_min_time={seconds}s"]
    output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    runs = json.loads(output)["benchmarks"]
    return {run["name"]: run["cpu_time"] for run in runs if not run.get("skipped")}


def print_report(times: Times) -> None:
    columns = [column for column in COLUMNS if f"{column}/add" in times]
    print(f"{'ns per call':24}" + "".join(f"{COLUMNS[column]:>16}" for column in columns))
    for name in CASES:
        cells = (times.get(f"{column}/{name}") for column in columns)
        print(f"{name:24}" + "".join(f"{f'{t:.0f}' if t else 'no kernel':>16}" for t in cells))

    def ratio(slower: str, faster: str) -> str:
        ratios = [
            times[f"{slower}/{name}"] / times[f"{faster}/{name}"]
            for name in CASES
            if f"{slower}/{name}" in times
        ]
        return f"{statistics.geometric_mean(ratios):6.2f}x ({len(ratios)} operators)"

    faux, bare = statistics.geometric_mean(times[f"faux/{n}"] for n in CASES), times["bare/tensor"]
    print("\nGeometric means")
    print(f"  Infer, speed-up over the meta device       {ratio('meta', 'infer')}")
    print(f"  from C++, speed-up over the meta device    {ratio('meta', 'faux')}")
    print(f"  from C++, speed-up over FakeTensorMode     {ratio('torch', 'faux')}")
    print(f"  from Python, speed-up over FakeTensorMode  {ratio('torch', 'python')}")
    if "torch_cpp" in columns:
        print(f"  from Python, speed-up over CPP_FAKETENSOR  {ratio('torch_cpp', 'python')}")
    else:
        print("  for PyTorch's C++ fake tensors, run FAUX_TORCH=torch==2.16.0 ./dev bench")
    print(f"  from C++, cost in bare tensors             {faux / bare:6.2f}x", end=" ")
    print(f"({faux:.0f} ns against {bare:.0f} ns)")
    print(f"\nThe first Infer of a process takes {times['first/infer/iterations:1'] / 1e6:.1f} ms")


def print_steps() -> None:
    print("\nA training step of Llama-8B, from Python")
    rivals = (functools.partial(in_new_process, time_step, column) for column in MODES)
    seconds = dict(zip(MODES, best_in_turns(rivals, 5), strict=True))
    for column, each in seconds.items():
        print(f"  {COLUMNS[column]:16}{each * 1e3:8.0f} ms{each / seconds['python']:8.1f}x")


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("programs", type=pathlib.Path, help=argparse.SUPPRESS)
    parser.add_argument("--rounds", type=int, default=5, help="the fastest of each case counts")
    parser.add_argument("--seconds", type=float, default=0.05, help="per case and round")
    parser.add_argument(
        "--no-graph", action="store_true", help="leave out the Llama's step and graph"
    )
    options = parser.parse_args()
    if options.rounds < 1 or options.seconds <= 0:
        parser.error("--rounds and --seconds must be positive")
    best: Times = {}
    for _ in range(options.rounds):
        times = time_cpp(options.programs / "operators", options.seconds)
        for column in MODES:
            times |= in_new_process(time_python, column, options.seconds)
        best = {key: min(value, best.get(key, value)) for key, value in times.items()}
    print_report(best)
    if not options.no_graph:
        print_steps()
        print("\nA 32-layer Llama's exported graph")
        with tempfile.TemporaryDirectory() as scratch:
            path = pathlib.Path(scratch, "llama.pt2")
            graphs.export(32, path)
            graphs.compare_propagation(options.programs, path)


if __name__ == "__main__":
    main()
