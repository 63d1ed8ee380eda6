"""Times real operators outside any mode, in processes with and without Faux."""

import argparse
import importlib
import statistics
import time
import timeit

import torch
from processes import in_new_process

# On tiny tensors, where any cost of a call shows most.
OPERATORS = [
    "torch.empty(4, 4)",
    "x + x",
    "x.mul_(1)",
    "x.sum()",
    "x.t()",
    "x.view(16)",
    "x @ x",
    "x[0]",
    "torch.cat((x, x))",
    "torch.layer_norm(x, (4,))",
    "(weight * x).sum()",
]
# Faux wraps these in Python, once a mode has been made.
WRAPPED = ["x.data_ptr()", "x.tolist()", "x.numpy()", "weight.sum().backward()"]


def nanoseconds(with_faux: bool) -> dict[str, float]:
    if with_faux:
        with importlib.import_module("fauxtensor").FakeMode():
            torch.empty(1).sin()
    names = {"torch": torch, "x": torch.ones(4, 4), "weight": torch.ones(4, 4, requires_grad=True)}
    return {
        call: min(timeit.repeat(call, globals=names, timer=time.thread_time, number=500, repeat=20))
        * 2e6
        for call in OPERATORS + WRAPPED
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=15, help="the median of each case counts")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be positive")
    torch.set_num_threads(1)
    sides = {"without": False, "with Faux": True, "without, again": False}
    rounds = [
        {side: in_new_process(nanoseconds, with_faux) for side, with_faux in sides.items()}
        for _ in range(options.rounds)
    ]

    def median(side: str, call: str) -> float:
        return statistics.median(times[side][call] for times in rounds)

    print(f"{'ns per call':28}" + "".join(f"{side:>16}" for side in sides))
    for call in OPERATORS + WRAPPED:
        print(f"{call:28}" + "".join(f"{median(side, call):16.0f}" for side in sides))
    ratios = [
        statistics.geometric_mean(median(side, c) / median("without", c) for c in OPERATORS)
        for side in sides
    ]
    print(f"{'operators, geometric mean':28}" + "".join(f"{r - 1:+16.1%}" for r in ratios))


if __name__ == "__main__":
    main()
