"""Gives a wheel its engines: those that ./dev has staged, or else one for the user's torch."""

import os
import pathlib
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterator
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

FIND_TORCH = """
import importlib.util, sys
print(sys.base_prefix, importlib.util.find_spec("torch").submodule_search_locations[0], sep="\\n")
"""


def pythons_that_may_install() -> Iterator[pathlib.Path]:
    """An installer may run this in an environment of its own, which lacks the user's torch."""
    yield pathlib.Path(sys.executable)
    # A shell puts the command that it starts there.
    yield pathlib.Path(os.environ.get("_", "/")).parent / "python"
    folders = [pathlib.Path(each) for each in os.get_exec_path()]
    yield from (each / "python" for each in folders if (each.parent / "pyvenv.cfg").exists())
    here = pathlib.Path(os.environ.get("PWD", "/"))
    yield from (each / ".venv/bin/python" for each in (here, *here.parents))
    yield pathlib.Path(sys.base_prefix, "bin/python3")


def installed_torch(environment: dict[str, str]) -> str:
    for python in pythons_that_may_install():
        command = [os.path.join(os.environ.get("PWD", "/"), python), "-c", FIND_TORCH]
        if not os.path.exists(command[0]):
            continue
        found = subprocess.run(
            command, env=environment, capture_output=True, text=True, check=False
        )
        base, _, torch = found.stdout.strip().partition("\n")
        if torch and os.path.samefile(base, sys.base_prefix):
            return os.path.realpath(torch)
    sys.exit(
        "fauxtensor builds against the installed torch, and found none. Install torch and activate "
        "its environment, or set FAUX_TORCH to its folder."
    )


def stage(folder: str) -> None:
    # pip hides the installed packages with these.
    hiding = "PYTHONPATH", "PYTHONNOUSERSITE"
    environment = {name: value for name, value in os.environ.items() if name not in hiding}
    environment["FAUX_TORCH"] = os.environ.get("FAUX_TORCH") or installed_torch(environment)
    environment["FAUX_PYTHON_HEADERS"] = sysconfig.get_path("include")
    built_before = os.path.lexists("bazel-bin")
    try:
        subprocess.run(["./dev", "stage", folder], env=environment, check=True)
    finally:
        if not built_before:
            subprocess.run(["./dev", "bazel", "clean", "--expunge"], env=environment, check=False)


class WheelHook(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            sys.exit("fauxtensor has no editable install. In a checkout, use ./dev python.")
        if not (folder := os.environ.get("FAUX_STAGED")):
            self._scratch = tempfile.TemporaryDirectory()
            stage(folder := self._scratch.name)
        python = pathlib.Path(folder, "python_tag").read_text()
        build_data.update(pure_python=False, tag=f"{python}-{python}-linux_x86_64")
        build_data["force_include"][f"{folder}/files"] = "/"
