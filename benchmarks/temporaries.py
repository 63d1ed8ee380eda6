"""Compares the memory that single calls take in a dry run with a GPU's, and lists what differs.

--record measures it there, forward and backward, for each call of ATen that large_calls.py makes.
"""

import argparse
import collections
import concurrent.futures
import contextlib
import importlib
import itertools
import json
import lzma
import multiprocessing
import os
import pathlib
import random
import re
import signal
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import large_calls
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

RECORD = pathlib.Path(__file__).with_suffix(".json.xz")
MIB = 1 << 20
MOST_CALLS_OF_AN_OPERATOR = 100
SECONDS_OF_A_SOURCE = 40
# By a call, as JSON: its peak, the bytes of its results, and its requests, negative when freed.
Measures = dict[str, tuple[int, int, list[int]]]


def name_in(call: str) -> str:
    return call.split('"')[1]


def encoded(value: object) -> object:
    if isinstance(value, torch.Tensor):
        return {"tensor": [str(value.dtype)[6:], value.shape, value.stride(), value.device.type]}
    if isinstance(value, torch.dtype | torch.layout | torch.memory_format):
        return {"torch": str(value)[6:]}
    return value.type if isinstance(value, torch.device) else value


def decoded(value: dict[str, Any]) -> object:
    if "tensor" not in value:
        return getattr(torch, value["torch"]) if "torch" in value else value
    dtype, sizes, strides, device = value["tensor"]
    return torch.empty_strided(sizes, strides, dtype=getattr(torch, dtype), device=device)


def requested(which: str) -> int:
    return int(torch.cuda.memory_stats_as_nested_dict()["requested_bytes"]["all"][which])


def measured(call: Callable[[], object]) -> tuple[object, int, int]:
    """The results, and how far the memory rose and stays above its start."""
    torch.cuda.reset_peak_memory_stats()
    before, results = requested("current"), call()
    return results, requested("peak") - before, requested("current") - before


class Meter(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.measures: Measures = {}

    def __torch_dispatch__(self, op: Any, types: object, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        try:
            key = json.dumps([str(op), *tree_map(encoded, (args, kwargs))])
        except (TypeError, RuntimeError):
            return op(*args, **kwargs)
        if op.is_view or key in self.measures:
            return op(*args, **kwargs)
        torch.cuda.memory._record_memory_history(context=None, clear_history=True)
        results, peak, kept = measured(lambda: op(*args, **kwargs))
        signs, requests = {"alloc": 1, "free_requested": -1}, []
        if peak > kept:
            events = torch.cuda.memory._snapshot()["device_traces"][0]
            requests = [signs[e["action"]] * e["size"] for e in events if e["action"] in signs]
        tensors = [each for each in tree_leaves(args) if isinstance(each, torch.Tensor)]
        if max([peak, *(each.numel() for each in tensors)]) >= MIB:
            self.measures[key] = peak, kept, requests[:40]
        return results


def warm_up() -> None:
    """cuBLAS keeps its workspaces."""
    matrix = torch.ones(64, 64, device="cuda")
    torch.addmm(matrix[0], matrix, matrix @ matrix)


def run(program: large_calls.Program, meter: Meter) -> None:
    function, args, kwargs = program
    with meter:
        function(*args, **kwargs)
    args, kwargs = tree_map_only(
        torch.Tensor,
        lambda each: each.detach().requires_grad_(each.is_floating_point()),
        (args, kwargs),
    )
    with meter:
        result = tree_leaves(function(*args, **kwargs))[0]
        result.backward(torch.ones_like(result))


def record_sources(taken: Any, path: pathlib.Path) -> None:
    """`taken` counts those that any process has begun. A failed assertion ends this one."""
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    torch.autograd.set_multithreading_enabled(False)
    warm_up()
    sources = large_calls.sources()
    while True:
        with taken.get_lock():
            index, taken.value = taken.value, taken.value + 1
        if index >= len(sources):
            return
        signal.alarm(SECONDS_OF_A_SOURCE)
        with contextlib.suppress(Exception), path.open("a", buffering=1) as file:
            for program in sources[index]():
                meter = Meter()
                with contextlib.suppress(Exception):
                    run(program, meter)
                torch.cuda.synchronize()
                print(json.dumps(meter.measures), file=file)
        torch.cuda.synchronize()
        torch.cuda.empty_cache()


def record() -> None:
    count, spawn = len(large_calls.sources()), multiprocessing.get_context("spawn")
    taken, workers = spawn.Value("i", 0), len(os.sched_getaffinity(0))

    def work(_worker: int) -> list[str]:
        with tempfile.NamedTemporaryFile("r") as file:
            while taken.value < count:
                child = spawn.Process(target=record_sources, args=(taken, pathlib.Path(file.name)))
                child.start()
                child.join()
            return file.readlines()

    with concurrent.futures.ThreadPoolExecutor(workers) as pool:
        lines = itertools.chain.from_iterable(pool.map(work, range(workers)))
        measures = {key: each for line in lines for key, each in json.loads(line).items()}
    save(measures)


def save(measures: Measures) -> None:
    """Some backward passes loop, and their calls would outweigh all others."""
    draw = random.Random(0)
    kept: Measures = {}
    for _, keys in itertools.groupby(sorted(measures), name_in):
        calls = list(keys)
        chosen = draw.sample(calls, min(len(calls), MOST_CALLS_OF_AN_OPERATOR))
        kept |= {key: measures[key] for key in sorted(chosen)}
    RECORD.write_bytes(lzma.compress(json.dumps(kept, indent=0).encode()))


def predictions(measures: Measures) -> Iterator[tuple[str, int | None]]:
    """None for a call that Faux refuses, or whose results have other sizes with assumed values."""
    with importlib.import_module("fauxtensor").dry_run("h200"):
        warm_up()
        for key, (_, real_kept, _) in measures.items():
            name, args, kwargs = json.loads(key, object_hook=decoded)
            _, packet, overload = name.split(".")
            op = getattr(getattr(torch.ops.aten, packet), overload)
            try:
                peak, kept = measured(lambda: op(*args, **kwargs))[1:]  # noqa: B023
            except (RuntimeError, TypeError, ValueError, IndexError):
                yield key, None
                continue
            yield key, peak if abs(kept - real_kept) < MIB else None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--record", action="store_true")
    parser.add_argument("--only", default="", metavar="REGEX", help="lists each such call")
    parser.add_argument("file", nargs="?", type=pathlib.Path, default=RECORD)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if options.record:
        record()
        return 0
    everything = json.loads(lzma.decompress(options.file.read_bytes()))
    measures = {key: each for key, each in everything.items() if re.search(options.only, key)}
    outcomes = collections.defaultdict[str, collections.Counter[str]](collections.Counter)
    for key, ours in predictions(measures):
        real, _, requests = measures[key]
        outcome = "not compared" if ours is None else "right"
        if ours is not None and abs(ours - real) > max(2 * MIB, real / 20):
            outcome = "too low" if ours < real else "too high"
            if options.only:
                print(f"{key}: {ours} for {real}, after the requests {requests}")
        outcomes[name_in(key)][outcome] += 1
    for name, counts in outcomes.items():
        if counts["right"] < counts.total():
            print(name, dict(counts))
    total = sum(outcomes.values(), collections.Counter[str]())
    print(f"{total.total()} calls of {len(outcomes)} operators: {dict(total)}")
    return int(total["right"] < 0.95 * total.total() or total["too low"] > 0.02 * total.total())


if __name__ == "__main__":
    sys.exit(main())
