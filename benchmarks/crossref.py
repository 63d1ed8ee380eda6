"""Times a small model's training step as it is, and under each cross-reference mode."""

import contextlib
import time
from collections.abc import Callable
from contextlib import AbstractContextManager

import torch
from torch import nn
from torch._subclasses import CrossRefFakeMode

import fauxtensor

MODES: dict[str, Callable[[], AbstractContextManager[object]]] = {
    "real": contextlib.nullcontext,
    "Faux": lambda: fauxtensor.CrossRefMode(keep_going=True),
    "PyTorch": lambda: CrossRefFakeMode(check_strides=False, check_aliasing=False),
}


def models() -> dict[str, tuple[nn.Module, torch.Tensor]]:
    def block(before: int, after: int) -> list[nn.Module]:
        return [nn.Conv2d(before, after, 3, padding=1), nn.BatchNorm2d(after), nn.ReLU()]

    def transformer(width: int) -> nn.Module:
        layer = nn.TransformerEncoderLayer(width, 4, 2 * width, batch_first=True)
        return nn.TransformerEncoder(layer, 2)

    layers = [nn.Linear(784, 256), nn.GELU(), nn.LayerNorm(256), nn.Linear(256, 10)]
    return {
        "MLP": (nn.Sequential(*layers), torch.randn(64, 784)),
        "CNN": (nn.Sequential(*block(3, 16), *block(16, 16)), torch.randn(8, 3, 32, 32)),
        "transformer": (transformer(128), torch.randn(8, 32, 128)),
        "toy transformer": (transformer(64), torch.randn(4, 16, 64)),
    }


def best_step(model: nn.Module, batch: torch.Tensor, mode: str, count: int) -> float:
    optimizer = torch.optim.AdamW(model.parameters())
    times = []
    for _ in range(count):
        start = time.perf_counter()
        with MODES[mode]():
            optimizer.zero_grad()
            model(batch).square().mean().backward()
            optimizer.step()
        times.append(time.perf_counter() - start)
    return min(times)


def main() -> None:
    torch.set_num_threads(1)
    print(f"{'training step':16}{'real, us':>10}{'CrossRefMode':>14}{'CrossRefFakeMode':>18}")
    for name, (model, batch) in models().items():
        rounds = [
            [best_step(model, batch, mode, 20) for mode in ("real", "Faux")] for _ in range(10)
        ]
        real, faux = (min(times) for times in zip(*rounds, strict=True))
        try:
            peer = f"{best_step(model, batch, 'PyTorch', 4) / real:.0f}x"
        except RuntimeError:
            peer = "raises"
        print(f"{name:16}{real * 1e6:10.0f}{faux / real:13.2f}x{peer:>18}")


if __name__ == "__main__":
    main()
