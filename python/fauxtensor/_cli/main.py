"""The faux command inside Python, where operators that are defined in Python can be loaded."""

import importlib
import os
import signal
import sys
from collections.abc import Sequence

from fauxtensor import _engine
from fauxtensor._cli import calibrate, run
from fauxtensor._core import diversions


def main(words: Sequence[str]) -> int:
    line = _engine.CommandLine([os.fsencode(word) for word in words])
    if line.name == "run":
        return run.main(line.run_flags)
    if line.name == "calibrate":
        return calibrate.main(line.calibrate_flags)
    for module in line.imports:
        try:
            importlib.import_module(module)
        except Exception as error:
            print(f"faux: cannot import {module}: {error}", file=sys.stderr)
            return 2
    sys.stdout.flush()
    # Fake kernels that are written in Python may need them.
    diversions.install()
    # Python would handle these only once the command has ended.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    return line.execute()
