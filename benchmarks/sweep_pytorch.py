"""Audits PyTorch's own FakeTensorMode, and confirms each error in a process without Faux.

    ./dev python benchmarks/sweep_pytorch.py --out reproducers
    ./dev python benchmarks/sweep_pytorch.py --gradients    # ATen's backward passes instead.

The examples are the first call of each operator in PyTorch's OpInfo samples. With
--strict, warnings count as errors.
"""

import argparse
import collections
import contextlib
import json
import logging
import multiprocessing
import os
import pathlib
import re
import sys
import tempfile
import warnings
from collections.abc import Sequence
from typing import Any

import reproducers
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

import fauxtensor

Example = tuple[Sequence[object], dict[str, object]]
Entry = dict[str, Any]

FATAL = {"crash", "hang"}

# The workers inherit them.
EXAMPLES: dict[str, Example] = {}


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


def is_differentiable(name: str) -> bool:
    args, kwargs = tree_map_only(
        torch.Tensor,
        lambda x: x.detach().requires_grad_(x.is_floating_point()).clone(),
        EXAMPLES[name],
    )
    with contextlib.suppress(Exception):
        results = tree_leaves(torch._library.utils.lookup_op(name)(*args, **kwargs))
        return any(isinstance(x, torch.Tensor) and x.requires_grad for x in results)
    # It may refuse a gradient for one of its inputs, such as a running mean.
    return True


def audit_one(job: tuple[str, bool, bool]) -> Entry:
    name, gradients, strict = job
    op, (args, kwargs) = torch._library.utils.lookup_op(name), EXAMPLES[name]
    try:
        report = fauxtensor.audit(op, args, kwargs, strict=strict) if gradients else None
        # This subject is slower, and its reproducers need no Faux.
        if report is None or any(finding.check == "gradient" for finding in report.findings):
            report = fauxtensor.audit(
                op, args, kwargs, subject="torch", contracts=gradients, strict=strict
            )
    except (ValueError, RuntimeError) as error:
        return {"op": name, "error": str(error), "findings": [], "skipped": []}
    entry: Entry = json.loads(report.to_json())["operators"][0]
    errors = reproducers.errors_of(entry)
    entry["findings"] = [f for f in errors if f["check"] == "gradient" or not gradients]
    return entry


def audit_all(names: list[str], gradients: bool, strict: bool) -> list[Entry]:
    entries = []
    with multiprocessing.get_context("fork").Pool(len(os.sched_getaffinity(0))) as pool:
        for entry in pool.imap(audit_one, [(name, gradients, strict) for name in names]):
            entries.append(entry)
            if sys.stderr.isatty():
                left = len(names) - len(entries)
                print(f"\r\033[K{left} left; {entry['op']}", end="", file=sys.stderr)
    unfinished = [entry["op"] for entry in entries if "error" in entry]
    print(f"{len(names)} operators; {len(unfinished)} audits did not finish: {unfinished}")
    return entries


def confirm(entries: list[Entry], folder: pathlib.Path) -> dict[str, set[str]]:
    """For each operator, the kinds of finding whose reproducer fails without Faux."""
    findings = {}
    for entry in entries:
        for number, finding in enumerate(entry["findings"]):
            stem = re.sub(r"\W+", "_", f"{entry['op'].removeprefix('aten::')} {number}")
            (folder / f"{stem}.py").write_text(finding["python_reproducer"] + "\n")
            findings[folder / f"{stem}.py"] = finding
    kinds = {path: reproducers.kind_of(finding) for path, finding in findings.items()}
    confirmed = reproducers.confirmed(kinds)
    faults = collections.defaultdict(set)
    for path in confirmed:
        print(f"{kinds[path]:16} {findings[path]['call']}\n{'':16} {path}")
        faults[findings[path]["op"]].add(kinds[path])
    for path in findings.keys() - confirmed:
        path.rename(path.with_suffix(".unconfirmed"))
    print(f"\n{len(confirmed)} of {len(findings)} reproducers fail without Faux")
    return faults


def show_fake_kernels(confirmed: dict[str, set[str]]) -> None:
    fatal = [op for op, kinds in confirmed.items() if kinds & FATAL]
    faults = {op: kinds - FATAL for op, kinds in confirmed.items() if kinds - FATAL}
    silent = [op for op, found in faults.items() if found - {"accepts invalid", "refuses valid"}]
    counts = collections.Counter(kind for found in faults.values() for kind in found)
    print(f"{len(faults)} operators are wrong, {len(silent)} of them silently on valid input")
    print("operators by kind:", ", ".join(f"{kind} {n}" for kind, n in counts.most_common()))
    print(f"{len(fatal)} real kernels crash or hang: {sorted(fatal)}")


def show_doubts(entries: list[Entry]) -> None:
    doubts = collections.defaultdict(list)
    for entry in entries:
        for skipped in entry["skipped"]:
            if "gradient" in skipped["reason"]:
                doubts[skipped["reason"]].append(entry["op"].removeprefix("aten::"))
    for reason, ops in doubts.items():
        print(f"{len(ops)} x {reason}: {' '.join(ops)}")
    partly = len({op for ops in doubts.values() for op in ops})
    print(f"{len(entries) - partly} operators are judged in full, and {partly} are not")


def main() -> None:
    parser = argparse.ArgumentParser(description="Audits PyTorch's FakeTensorMode.")
    parser.add_argument("--out", type=pathlib.Path, help="a new folder for the reproducers")
    parser.add_argument("--only", default="", help="a regular expression for operators' names")
    parser.add_argument("--gradients", action="store_true", help="check backward passes instead")
    parser.add_argument("--strict", action="store_true", help="count warnings as errors")
    options = parser.parse_args()
    if options.out and options.out.exists() and any(options.out.iterdir()):
        parser.error(f"{options.out} is not empty")
    warnings.simplefilter("ignore")
    logging.disable(logging.CRITICAL)
    torch.set_num_threads(1)

    EXAMPLES.update(collect_examples())
    names = [name for name in EXAMPLES if re.search(options.only, name)]
    folder = options.out or pathlib.Path(tempfile.mkdtemp(prefix="reproducers-"))
    folder.mkdir(parents=True, exist_ok=True)
    # Each fork would load what a first audit needs.
    fauxtensor.audit("aten::nonzero", [torch.ones(2)], subject="torch", isolation="none")
    if options.gradients:
        names = [*filter(is_differentiable, names)]
        entries = audit_all(names, gradients=True, strict=options.strict)
        print(f"{len(confirm(entries, folder))} operators have a wrong gradient")
        show_doubts(entries)
    else:
        show_fake_kernels(confirm(audit_all(names, gradients=False, strict=options.strict), folder))


if __name__ == "__main__":
    main()
