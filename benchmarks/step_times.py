"""Compares a dry run's time of a training step with how long a GPU's kernels took.

With --record, on a machine with a GPU, it measures the real times instead.
"""

import argparse
import json
import pathlib
import statistics
import sys
from collections.abc import Callable

import torch
from peak_memory import HERE, versions, zoo
from processes import in_new_process

# By the job's name: the model, whether it uses autocast, and whether it is compiled.
JOBS = (
    {name: (name, True, False) for name in zoo.MODELS}
    | {f"{name}, float32": (name, False, False) for name in ("bert", "resnet50", "vit")}
    | {f"{name}, compiled": (name, True, True) for name in ("bert",)}
)
WARM_STEPS, TIMED_STEPS = 3, 4
MOST_MEDIAN_ERROR = 0.05
MOST_ERROR = 0.2


def warm_step(job: str) -> Callable[[], None]:
    name, autocast, is_compiled = JOBS[job]
    with torch.device("cuda"):
        case = zoo.MODELS[name](small=False)
    if is_compiled:
        case.model.compile()
    optimizer = torch.optim.AdamW(case.model.train().parameters())

    def step() -> None:
        with torch.device("cuda"), torch.autocast("cuda", torch.bfloat16, enabled=autocast):
            loss = case.loss(case.model)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    for _ in range(WARM_STEPS):
        step()
    return step


def real_seconds(job: str) -> float:
    step = warm_step(job)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for _ in range(TIMED_STEPS):
            step()
    return float(sum(each.self_device_time_total for each in profile.events()) / TIMED_STEPS / 1e6)


def faux_seconds(job: str, gpu: str) -> float:
    import fauxtensor

    with fauxtensor.dry_run(gpu) as run:
        step = warm_step(job)
        before = run.kernel_seconds
        for _ in range(TIMED_STEPS):
            step()
    return (run.kernel_seconds - before) / TIMED_STEPS


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--record", action="store_true")
    parser.add_argument("--eager", action="store_true", help="leaves out the compiled jobs")
    parser.add_argument("file", nargs="?", type=pathlib.Path, default=HERE / "step_times.json")
    arguments = parser.parse_args()
    recordings = json.loads(arguments.file.read_text()) if arguments.file.exists() else {}
    if arguments.record:
        seconds = {job: round(in_new_process(real_seconds, job), 6) for job in JOBS}
        gpu = torch.cuda.get_device_name().split()[1].lower()
        recordings[gpu] = {"versions": versions(), "seconds": seconds}
        arguments.file.write_text(json.dumps(recordings, indent=1) + "\n")
        return 0
    has_passed = True
    for gpu, recording in recordings.items():
        print(f"| Job | {gpu} | Faux |\n|---|---|---|")
        errors = []
        for job, real in recording["seconds"].items():
            if arguments.eager and JOBS[job][2]:
                continue
            error = in_new_process(faux_seconds, job, gpu) / real - 1
            print(f"| {job} | {1000 * real:.1f} ms | {error:+.1%} |", flush=True)
            errors.append(abs(error))
        print(f"{gpu}: median {statistics.median(errors):.1%}, worst {max(errors):.1%}")
        has_passed &= statistics.median(errors) <= MOST_MEDIAN_ERROR and max(errors) <= MOST_ERROR
    return int(not has_passed)


if __name__ == "__main__":
    sys.exit(main())
