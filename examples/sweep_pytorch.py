"""Audits PyTorch's own FakeTensorMode, and confirms each fault in a process without Faux.

    ./dev python examples/sweep_pytorch.py --out reproducers

The examples are the first call of each operator in PyTorch's OpInfo samples.
"""

import argparse
import collections
import concurrent.futures
import contextlib
import json
import logging
import os
import pathlib
import re
import signal
import subprocess
import sys
import tempfile
import traceback
import warnings
from collections.abc import Sequence
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

import fauxtensor

Example = tuple[Sequence[object], dict[str, object]]

# Runs each file in a child of a process that cannot import Faux, and prints those that fail.
CONFIRM = """
import logging, os, runpy, sys, warnings
sys.modules["fauxtensor"] = None
import torch._dynamo
warnings.simplefilter("ignore")
logging.disable(logging.CRITICAL)
for path in sys.argv[1:]:
    if os.fork() == 0:
        try:
            runpy.run_path(path)
        except AssertionError as error:
            if error.args and isinstance(error.args[0], tuple):
                print(path, flush=True)
        finally:
            os._exit(0)
    os.wait()
"""


class Collector(TorchDispatchMode):
    """Keeps for each operator the call with the most dimensions among its first few."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.examples: dict[str, tuple[int, Example]] = {}

    def __torch_dispatch__(
        self, func: Any, types: object, args: Any = (), kwargs: Any = None
    ) -> object:
        tensors = [x for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
        plain = all(x.layout == torch.strided and 0 < x.numel() < 5000 for x in tensors)
        rank = min(max((x.dim() for x in tensors), default=0), 4) if plain else -1
        keep = rank > self.examples.get(func.name(), (-1, None))[0] and func.namespace == "aten"
        copies = tree_map_only(torch.Tensor, torch.clone, (args, kwargs or {})) if keep else None
        result = func(*args, **(kwargs or {}))
        if copies is not None:
            self.examples[func.name()] = (rank, copies)
        return result


def collect_examples() -> dict[str, Example]:
    from torch.testing._internal.common_methods_invocations import op_db

    torch.manual_seed(0)
    collector = Collector()
    for entry in op_db:
        if torch.float32 not in entry.supported_dtypes("cpu"):
            continue
        for sample in list(entry.sample_inputs("cpu", torch.float32))[:8]:
            with contextlib.suppress(Exception), collector:
                entry(sample.input, *sample.args, **sample.kwargs)
    return {name: example for name, (_, example) in sorted(collector.examples.items())}


def audit_in_child(name: str, example: Example, folder: pathlib.Path) -> int:
    """Real kernels crash on some variations. The child writes a file for each finding."""
    if child := os.fork():
        return child
    try:
        signal.alarm(120)
        # Or autograd's threads race to rebuild the thread pool that the fork dropped.
        torch.set_num_threads(1)
        overload = torch._library.utils.lookup_op(name)
        report = fauxtensor.audit(overload, *example, subject="torch", contracts=False)
        for number, finding in enumerate(report.findings):
            stem = re.sub(r"\W+", "_", f"{name.removeprefix('aten::')} {number}")
            kind = finding.field
            if kind == "error":
                kind = "accepts invalid" if finding.fake == "returned" else "refuses valid"
            header = json.dumps({"op": finding.op, "kind": kind, "call": finding.call})
            (folder / f"{stem}.py").write_text(f"# {header}\n{finding.python_reproducer}\n")
        os._exit(0)
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(1)


def audit_all(examples: dict[str, Example], folder: pathlib.Path, jobs: int) -> list[str]:
    """The operators whose audit did not finish."""
    waiting, unfinished = list(examples), []
    running: dict[int, str] = {}
    while waiting or running:
        while waiting and len(running) < jobs:
            name = waiting.pop(0)
            running[audit_in_child(name, examples[name], folder)] = name
        child, status = os.wait()
        name = running.pop(child)
        unfinished += [name] if status else []
        if sys.stderr.isatty():
            print(f"\r\033[K{len(waiting)} left; {name}", end="", file=sys.stderr)
    return unfinished


def confirm(paths: list[pathlib.Path], jobs: int) -> list[pathlib.Path]:
    def run(part: list[pathlib.Path]) -> list[str]:
        command: list[str | pathlib.Path] = [sys.executable, "-c", CONFIRM, *part]
        return subprocess.run(
            command, capture_output=True, text=True, check=True
        ).stdout.splitlines()

    with concurrent.futures.ThreadPoolExecutor(jobs) as pool:
        parts = pool.map(run, [paths[i::jobs] for i in range(jobs)])
    return sorted(pathlib.Path(line) for part in parts for line in part)


def main() -> None:
    parser = argparse.ArgumentParser(description="Audits PyTorch's FakeTensorMode.")
    parser.add_argument("--out", type=pathlib.Path, help="a new folder for the reproducers")
    parser.add_argument("--only", default="", help="a regular expression for operators' names")
    options = parser.parse_args()
    folder = options.out or pathlib.Path(tempfile.mkdtemp(prefix="reproducers-"))
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()):
        parser.error(f"{folder} is not empty")
    warnings.simplefilter("ignore")
    logging.disable(logging.CRITICAL)
    torch.set_num_threads(1)
    jobs = len(os.sched_getaffinity(0))

    examples = {n: e for n, e in collect_examples().items() if re.search(options.only, n)}
    # Children would each load what a first audit needs.
    fauxtensor.audit("aten::nonzero", [torch.ones(2)], subject="torch", vary=False)
    unfinished = audit_all(examples, folder, jobs)
    written = sorted(folder.iterdir())
    confirmed = confirm(written, jobs)
    kinds = collections.defaultdict(set)
    for path in confirmed:
        header = json.loads(path.read_text().splitlines()[0][2:])
        kinds[header["op"]].add(header["kind"])
        print(f"{header['kind']:16} {header['call']}\n{'':16} {path}")
    for path in set(written) - set(confirmed):
        path.rename(path.with_suffix(".unconfirmed"))

    silent = [op for op, found in kinds.items() if found - {"accepts invalid", "refuses valid"}]
    counts = collections.Counter(kind for found in kinds.values() for kind in found)
    print(f"\n{len(examples)} operators; {len(unfinished)} audits did not finish: {unfinished}")
    print(f"{len(confirmed)} of {len(written)} reproducers fail without Faux")
    print(f"{len(kinds)} operators are wrong, {len(silent)} of them silently on valid input")
    print("operators by kind:", ", ".join(f"{kind} {n}" for kind, n in counts.most_common()))


if __name__ == "__main__":
    main()
