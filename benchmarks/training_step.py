"""Times a training step of Llama-8B from Python, bare and profiled, beside PyTorch's tools."""

import argparse
import contextlib
import importlib
import pathlib
import resource
import time
from collections.abc import Callable, Iterator
from typing import Any

import torch
from processes import in_new_process
from torch._subclasses import FakeTensorMode
from torch.distributed._tools.mem_tracker import MemTracker
from torch.utils.flop_counter import FlopCounterMode

import fauxtensor

transformers = importlib.import_module("transformers")

LAYERS = 32


class Trainer:
    def __init__(self, device: str, layers: int) -> None:
        config = transformers.LlamaConfig(
            vocab_size=128256,
            hidden_size=4096,
            intermediate_size=14336,
            num_hidden_layers=layers,
            num_attention_heads=32,
            num_key_value_heads=8,
        )
        with torch.device(device):
            self.model = transformers.LlamaForCausalLM(config)
            self.tokens = torch.randint(config.vocab_size, (1, 2048))
        # The default depends on the device, and both sides are to make the same calls.
        self.optimizer = torch.optim.AdamW(self.model.parameters(), foreach=False)
        self.step()

    def step(self) -> None:
        self.model(input_ids=self.tokens, labels=self.tokens).loss.backward()
        self.optimizer.step()
        self.optimizer.zero_grad()

    def fastest(self, around: Callable[[], Any], rounds: int) -> float:
        times = []
        for _ in range(rounds):
            start = time.perf_counter()
            with around():
                self.step()
            times.append(time.perf_counter() - start)
        return min(times)

    @contextlib.contextmanager
    def counters(self) -> Iterator[None]:
        tracker = MemTracker()
        tracker.track_external(self.model, self.optimizer)
        with tracker, FlopCounterMode(display=False):
            yield


def resident_megabytes() -> float:
    pages = int(pathlib.Path("/proc/self/statm").read_text().split()[1])
    return pages * resource.getpagesize() / 1e6


def pytorch() -> tuple[float, float]:
    with FakeTensorMode():
        trainer = Trainer("cpu", LAYERS)
        return trainer.fastest(contextlib.nullcontext, 3), trainer.fastest(trainer.counters, 2)


def faux(layers: int) -> tuple[float, float, float]:
    """Seconds bare and profiled, and the memory that the model and its steps have taken."""
    with fauxtensor.FakeMode():
        Trainer("cuda", 1)
        before = resident_megabytes()
        trainer = Trainer("cuda", layers)
        bare = trainer.fastest(contextlib.nullcontext, 7)
        return bare, trainer.fastest(fauxtensor.profile, 7), resident_megabytes() - before


def growth(steps: int) -> float:
    """In MB, inside one profile, after a tenth as many steps to settle."""
    with fauxtensor.FakeMode(), fauxtensor.profile():
        trainer = Trainer("cuda", LAYERS)
        trainer.fastest(contextlib.nullcontext, steps // 10 + 1)
        before = resident_megabytes()
        trainer.fastest(contextlib.nullcontext, steps)
        return resident_megabytes() - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=1000, help="for the test of growth")
    steps = parser.parse_args().steps
    ours, deep = in_new_process(faux, LAYERS), in_new_process(faux, 10 * LAYERS)
    theirs = in_new_process(pytorch)
    print("| Step | Faux | PyTorch | Ratio | Faux at ten times the layers |\n|---|---|---|---|---|")
    for i, name in enumerate(("Bare", "Profiled")):
        print(
            f"| {name} | {ours[i] * 1e3:.0f} ms | {theirs[i]:.1f} s | {theirs[i] / ours[i]:.0f}x "
            f"| {deep[i] / ours[i]:.1f}x |"
        )
    print(f"| Memory | {ours[2]:.0f} MB | | | {deep[2] / ours[2]:.1f}x |", flush=True)
    print(f"{steps} more steps grow the process by {in_new_process(growth, steps):.1f} MB")


if __name__ == "__main__":
    main()
