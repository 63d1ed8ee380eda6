"""Audits torchvision, torchaudio and torchao, and confirms each error in a process without Faux.

    pip install --no-deps --target libraries torchaudio==2.11.0 torchao==0.18.0
    PYTHONPATH=libraries ./dev models benchmarks/sweep_libraries.py --out reproducers

It runs `pytest --faux-audit` on library_calls.py, with PyTorch's FakeTensorMode as the subject.
"""

import argparse
import collections
import json
import pathlib
import re
import subprocess
import sys
import tempfile
from typing import Any

import reproducers

LIBRARIES = ["torchvision", "torchaudio", "torchao"]


def run_audits(folder: pathlib.Path) -> list[dict[str, Any]]:
    report, log = folder / "report.json", folder / "pytest.log"
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider"]
    command += ["-p", "fauxtensor.pytest_plugin", "--faux-audit", ",".join(LIBRARIES)]
    command += ["--faux-audit-subject=torch", f"--faux-audit-json={report}"]
    with log.open("w") as output:
        suite = pathlib.Path(__file__).with_name("library_calls.py")
        subprocess.run([*command, suite], stdout=output, stderr=output, check=False)
    if not report.exists():
        sys.exit(f"the audits did not end; see {log}")
    operators: list[dict[str, Any]] = json.loads(report.read_text())["operators"]
    return operators


def main() -> None:
    parser = argparse.ArgumentParser(description="Audits torchvision, torchaudio and torchao.")
    parser.add_argument("--out", type=pathlib.Path, help="a new folder for the reproducers")
    folder = parser.parse_args().out or pathlib.Path(tempfile.mkdtemp(prefix="reproducers-"))
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()):
        parser.error(f"{folder} is not empty")

    operators = run_audits(folder)
    findings = {}
    for entry in operators:
        # The parts of a composite are PyTorch's operators, and not the library's.
        own = [error for error in reproducers.errors_of(entry) if "aten::" not in error["op"]]
        for number, finding in enumerate(own):
            path = folder / (re.sub(r"\W+", "_", f"{entry['op']} {number}") + ".py")
            path.write_text(finding["python_reproducer"] + "\n")
            findings[path] = finding
    kinds = {path: reproducers.kind_of(finding) for path, finding in findings.items()}
    confirmed = reproducers.confirmed(kinds, LIBRARIES)
    faults = collections.defaultdict(set)
    for path in confirmed:
        faults[findings[path]["op"]].add(kinds[path])
    for path in findings.keys() - confirmed:
        path.rename(path.with_suffix(".unconfirmed"))

    audited = [entry for entry in operators if entry["checked"]]
    print("| Operator | Confirmed errors |\n|---|---|")
    for entry in audited:
        print(f"| `{entry['op']}` | {', '.join(sorted(faults[entry['op']])) or 'none'} |")
    seconds = sum(entry["seconds"] for entry in audited)
    print(f"\n{len(audited)} of {len(operators)} operators were called and audited")
    print(f"the audits took {seconds:.0f} s")
    print(f"{len(confirmed)} of {len(findings)} reproducers fail without Faux; see {folder}")


if __name__ == "__main__":
    main()
