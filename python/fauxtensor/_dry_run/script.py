"""Runs a script in this process as Python would, from its first line to its exit handlers."""

import atexit
import contextlib
import dataclasses
import fcntl
import os
import runpy
import sys
import threading
import traceback
from collections.abc import Mapping, Sequence

from fauxtensor._core import source_lines
from fauxtensor._dry_run import process
from fauxtensor._dry_run.containment import linux
from fauxtensor._dry_run.simulation import current_simulation


@dataclasses.dataclass(frozen=True)
class Script:
    name: str
    is_module: bool
    arguments: Sequence[str]
    variables: Mapping[str, str]

    def run(self, folder: os.PathLike[str]) -> int:
        """Gives its exit status."""
        # The verdict comes first on the standard output.
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        _disarm_inherited_files()
        os.environ.update(self.variables)
        sys.argv = [self.name, *self.arguments]
        sys.path[0] = (
            os.getcwd() if self.is_module else os.path.dirname(os.path.realpath(self.name))
        )
        process.join(os.fspath(folder))
        simulation, status = current_simulation(), self._run_main()
        threading._shutdown()  # type: ignore[attr-defined]
        atexit._run_exitfuncs()
        if simulation is not None:
            simulation.flush()
        return status

    def _run_main(self) -> int:
        try:
            if self.is_module:
                runpy.run_module(self.name, run_name="__main__", alter_sys=True)
            else:
                runpy.run_path(os.path.abspath(self.name), run_name="__main__")
        except SystemExit as end:
            if end.code is None or isinstance(end.code, int):
                return end.code or 0
            print(end.code, file=sys.stderr)
            return 1
        except BaseException as error:
            sys.last_value = error
            traceback.print_exception(error)
            if (simulation := current_simulation()) is not None:
                simulation.failure = f"{type(error).__name__}{source_lines.place_of(error)}"
            return 1
        return 0


def _disarm_inherited_files() -> None:
    """Those that the caller of the command has left open lead past the containment."""
    for descriptor in linux.open_descriptors():
        with contextlib.suppress(OSError):
            writes = fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE != os.O_RDONLY
            if descriptor > 2 and writes and os.get_inheritable(descriptor):
                with open(os.devnull, "wb") as nothing:
                    os.dup2(nothing.fileno(), descriptor)
