"""Runs the reproducers of findings in a process that cannot import Faux."""

import ast
import importlib
import json
import logging
import os
import runpy
import signal
import subprocess
import sys
import traceback
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

SECONDS = 60

# For these checks, the fault may be that the last statement raises.
RAISING = {"backward", "compile", "compliance", "device", "gpu", "symbols"}


def errors_of(entry: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The errors among the findings of one operator in a JSON report."""
    return [finding for finding in entry["findings"] if finding["severity"] == "error"]


def kind_of(finding: Mapping[str, str]) -> str:
    if finding["check"] == "fake" and finding["field"] == "error":
        return "accepts invalid" if finding["fake"] == "returned" else "refuses valid"
    if finding["check"] in ("fake", "sweep", "gradient"):
        return "no fake kernel" if finding["field"] == "kernel" else finding["field"]
    return f"{finding['check']} {finding['field']}"


def confirmed(kinds: Mapping[Path, str], modules: Sequence[str] = ()) -> list[Path]:
    """The files that fail as their kind of finding should. `modules` are imported first."""
    job = json.dumps([modules, {str(path): kind for path, kind in kinds.items()}])
    command = [sys.executable, __file__]
    done = subprocess.run(command, input=job, stdout=subprocess.PIPE, text=True, check=True)
    return sorted(Path(line) for line in done.stdout.splitlines())


def _shows(error: Exception, path: str, kind: str) -> bool:
    """Whether `error` is the fault, and not a mistake in the reproducer."""
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno or 0 for frame in frames if frame.filename == path]
    if not lines or isinstance(error, (ImportError, NameError)):
        return False
    # The reproducer's own assertion, and none from inside a kernel.
    file = frames[-1].filename
    if isinstance(error, AssertionError) and (file == path or "testing" in file):
        return True
    last = ast.parse(Path(path).read_text()).body[-1]
    return kind.partition(" ")[0] in RAISING and lines[0] >= last.lineno


def _fails(path: str, kind: str) -> bool:
    if (child := os.fork()) == 0:
        status = 0
        try:
            for stream in (1, 2):
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
            signal.alarm(SECONDS)
            runpy.run_path(path)
        except Exception as error:
            status = int(_shows(error, path, kind))
        finally:
            os._exit(status)
    ending = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if kind in ("crash", "hang"):
        return ending < 0 and (ending == -signal.SIGALRM) == (kind == "hang")
    return ending == 1


def main() -> None:
    sys.modules["fauxtensor"] = None  # type: ignore[assignment]
    warnings.simplefilter("ignore")
    logging.disable(logging.CRITICAL)
    modules, kinds = json.load(sys.stdin)
    importlib.import_module("torch").set_num_threads(1)
    for module in ("torch._dynamo", *modules):
        importlib.import_module(module)
    for path, kind in kinds.items():
        if _fails(path, kind):
            print(path, flush=True)


if __name__ == "__main__":
    main()
