"""Compares a dry run's peaks with a GPU's, over four training steps of full-size models.

With --record, on a machine with a GPU, it measures the real peaks instead.
"""

import argparse
import json
import multiprocessing
import os
import pathlib
import statistics
import sys

import torch
from peak_memory import HERE, versions, zoo

# By the job's name: the model, whether it uses autocast, and the allocator's settings.
JOBS = {name: (name, True, "") for name in zoo.MODELS} | {
    f"{name}, float32, expandable segments": (name, False, "expandable_segments:True")
    for name in ("llama", "gpt2", "bert", "t5", "vit", "convnext")
}
MOST_MEDIAN_ERROR = 0.01
MOST_ERROR = 0.05
# Why a job is further off. The test fails when one is no longer.
KNOWN_MISSES = {"resnet50": "cuDNN's workspaces are estimated, and shape the cached blocks"}


def train(job: str) -> None:
    name, autocast, _ = JOBS[job]
    with torch.device("cuda"):
        case = zoo.MODELS[name](small=False)
    zoo.train(case, "cuda", autocast, steps=4)


def real_peaks(job: str) -> dict[str, int] | None:
    """None if memory was short, since the allocator then behaves otherwise."""
    torch._C._accelerator_setAllocatorSettings(JOBS[job][2])
    try:
        train(job)
    except (torch.OutOfMemoryError, torch.AcceleratorError):
        return None
    if torch.cuda.memory_stats()["num_alloc_retries"] > 0:
        return None
    return {
        "allocated": torch.cuda.max_memory_allocated(),
        "reserved": torch.cuda.max_memory_reserved(),
    }


def record(path: pathlib.Path) -> None:
    peaks: dict[str, dict[str, int] | None] = dict.fromkeys(JOBS)
    # The jobs that got in each other's way run again, alone.
    for processes in 3, 1:
        jobs = [job for job, peak in peaks.items() if peak is None]
        with multiprocessing.get_context("fork").Pool(processes, maxtasksperchild=1) as pool:
            peaks |= zip(jobs, pool.map(real_peaks, jobs, chunksize=1), strict=True)
    gpu = torch.cuda.get_device_name().split()[1]
    recording = {"gpu": gpu, "versions": versions(), "peaks": peaks}
    path.write_text(json.dumps(recording, indent=1) + "\n")


def compare(path: pathlib.Path) -> dict[str, float]:
    """Returns the sizes of the errors in reserved memory."""
    import fauxtensor

    recording = json.loads(path.read_text())
    print(
        f"| Job | {recording['gpu']}, allocated | Faux | Reserved | Faux |\n|---|---|---|---|---|"
    )
    errors = {}
    for job, real in recording["peaks"].items():
        os.environ["PYTORCH_CUDA_ALLOC_CONF"] = JOBS[job][2]
        with fauxtensor.dry_run(recording["gpu"]) as run:
            train(job)
        got = {"allocated": run.peak_bytes("cuda"), "reserved": run.peak_reserved_bytes("cuda")}
        cells = (f"{real[key] / 2**30:.2f} GiB | {got[key] / real[key] - 1:+.1%}" for key in got)
        print(f"| {job} | {' | '.join(cells)} |", flush=True)
        errors[job] = abs(got["reserved"] / real["reserved"] - 1)
    return errors


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--record", action="store_true")
    parser.add_argument("file", nargs="?", type=pathlib.Path, default=HERE / "reserved_memory.json")
    arguments = parser.parse_args()
    if arguments.record:
        record(arguments.file)
        return 0
    errors = compare(arguments.file)
    median = statistics.median(errors.values())
    print(f"reserved: median {median:.1%}, worst {max(errors.values()):.1%}")
    misses = {job for job, error in errors.items() if error > MOST_ERROR}
    return int(median > MOST_MEDIAN_ERROR or misses != set(KNOWN_MISSES))


if __name__ == "__main__":
    sys.exit(main())
