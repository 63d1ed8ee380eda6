"""Compares the times of collectives with the tables of NVIDIA's aiconfigurator (Apache-2.0).

pip install --no-deps --target FOLDER aiconfigurator==0.4.0
"""

import argparse
import csv
import pathlib
import statistics
import sys

from fauxtensor import _engine
from fauxtensor._torch_patches.collective_times import GPUS_IN_A_MACHINE, Links, seconds_of

GPUS = {
    "a100_sxm": "a100-80gb",
    "h100_sxm": "h100",
    "h200_sxm": "h200",
    "b200_sxm": "b200",
    "l40s": "l40s",
}
ITEM_BYTES = {"half": 2, "int8": 1}
LEAST_BYTES = 1 << 20
MOST_MEDIAN_ERROR = 0.15


def errors_in(table: pathlib.Path, gpu: _engine.Gpu) -> list[float]:
    errors = []
    for row in csv.DictReader(table.read_text().splitlines()):
        nbytes = int(row["message_size"]) * ITEM_BYTES[row["nccl_dtype"]]
        ranks, name = int(row["num_gpus"]), row["op_name"].replace("alltoall", "all_to_all")
        if nbytes >= LEAST_BYTES and ranks <= GPUS_IN_A_MACHINE:
            seconds = seconds_of(name, nbytes, range(ranks), gpu, Links())
            errors.append(abs(1000 * seconds / float(row["latency"]) - 1))
    return errors


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=pathlib.Path)
    data = parser.parse_args().folder / "aiconfigurator/systems/data"
    print("| GPU | NCCL | Calls | Median error |\n|---|---|---|---|")
    all_errors = []
    for folder, name in GPUS.items():
        for table in sorted(data.glob(f"{folder}/nccl/*/nccl_perf.txt")):
            errors = errors_in(table, _engine.Gpu.of(_engine.DeviceProfile.named(name)))
            median = statistics.median(errors)
            print(f"| {name} | {table.parent.name} | {len(errors)} | {median:.1%} |")
            all_errors += errors
    print(f"| All | | {len(all_errors)} | {statistics.median(all_errors):.1%} |")
    return int(statistics.median(all_errors) > MOST_MEDIAN_ERROR)


if __name__ == "__main__":
    sys.exit(main())
