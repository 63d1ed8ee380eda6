"""Runs the reproducers of findings in a process that cannot import Faux."""

import importlib
import json
import logging
import os
import runpy
import signal
import subprocess
import sys
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

SECONDS = 60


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


def _fails(path: str, kind: str) -> bool:
    if (child := os.fork()) == 0:
        status = 0
        try:
            for stream in (1, 2):
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
            signal.alarm(SECONDS)
            runpy.run_path(path)
        except Exception as error:
            # The reproducer's own assertion, and none from inside a kernel.
            frame = error.__traceback__
            while frame is not None and frame.tb_next is not None:
                frame = frame.tb_next
            file = frame.tb_frame.f_code.co_filename if frame else ""
            asserts = isinstance(error, AssertionError) and (file == path or "testing" in file)
            status = int(asserts or kind == "backward error")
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
