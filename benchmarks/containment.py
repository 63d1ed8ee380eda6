"""Times what containment adds to a dry run, at each level that this kernel can imitate.

Each run is a fork of this process, which has imported torch. The job imports transformers' GPT-2,
trains a small one for three steps, and saves it. Its rival is the same dry run with no protection.
"""

import importlib
import os
import pathlib
import runpy
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

from turns import best_in_turns

import fauxtensor

sys.path.append(str(pathlib.Path(__file__).parents[1] / "tests/dry_run"))
harness: Any = importlib.import_module("harness")

ROUNDS = 7
JOB = """
import tempfile, torch
from transformers import GPT2Config, GPT2LMHeadModel
model = GPT2LMHeadModel(GPT2Config(n_layer=2)).cuda()
optimizer = torch.optim.AdamW(model.parameters())
for _ in range(3):
    tokens = torch.randint(1000, (8, 128), device="cuda")
    model(tokens, labels=tokens).loss.backward()
    optimizer.step()
    with tempfile.TemporaryDirectory() as folder:
        torch.save(model.state_dict(), f"{folder}/model.pt")
"""


def timed(start: Callable[[], Any]) -> Callable[[], float]:
    def seconds() -> float:
        begin = time.perf_counter()
        if (ended := start().finish()).status != 0:
            sys.exit(ended.err)
        return time.perf_counter() - begin

    return seconds


def command(*flags: str, kernel: Callable[[], None] = harness.as_it_is) -> Callable[[], float]:
    return timed(lambda: harness.faux_run(*flags, "job.py", kernel=kernel))


def block(**options: Any) -> Callable[[], float]:
    def body() -> None:
        with fauxtensor.dry_run(**options):
            runpy.run_path("job.py")

    return timed(lambda: harness.Fork(body))


def compare(unprotected: Callable[[], float], ways: dict[str, Callable[[], float]]) -> None:
    base, *others = best_in_turns([unprotected, *ways.values()], ROUNDS)
    for name, seconds in zip(ways, others, strict=True):
        print(f"{name}: {seconds - base:+.2f} s on {base:.2f} s ({seconds / base:.2f}x)")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        pathlib.Path("job.py").write_text(JOB)
        levels = {
            "overlay": command(),
            "overlay without root": command(kernel=harness.without_privilege),
            "Landlock": command(kernel=harness.as_in_docker),
        }
        compare(command("--writable=/", "--network", kernel=harness.without_protection), levels)
        compare(block(writable="/", network=True), {"block": block()})


if __name__ == "__main__":
    main()
