"""The faux command inside Python, where operators that are defined in Python can be loaded."""

import argparse
import importlib
import os
import signal
import sys

from fauxtensor import _engine
from fauxtensor._core import diversions
from fauxtensor._dry_run import command

_USAGE = """
In Python, the other commands also take:
    --import MODULE     a module that defines operators or their fake kernels
"""


def main() -> int:
    if sys.argv[1:2] == ["run"]:
        return command.main(sys.argv[2:])
    parser = argparse.ArgumentParser(prog="faux", add_help=False, allow_abbrev=False)
    parser.add_argument("--import", dest="modules", action="append", default=[])
    options, words = parser.parse_known_args()
    for module in options.modules:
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
    status = _engine.run_command([os.fsencode(word) for word in words])
    if {"--help", "-h"} & {*words}:
        print(_USAGE, end="")
    return status


if __name__ == "__main__":
    sys.exit(main())
