"""Copies what Bazel has built, so that it no longer needs the checkout or the toolchain."""

import os
import pathlib
import re
import shutil
import subprocess
import tomllib

ROOT = pathlib.Path(__file__).parents[2]
BUILT = ROOT / "bazel-bin"
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
(PROJECT["version"],) = re.findall(r'kVersion.* = "(.+)"', (ROOT / "base/version.h").read_text())


def patchelf(*arguments: str | pathlib.Path) -> str:
    return subprocess.check_output(["patchelf", *arguments], text=True)


def copy(source: pathlib.Path, target: pathlib.Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    # A running program keeps the old file.
    target.unlink(missing_ok=True)
    shutil.copyfile(source, target)


def copy_binary(
    source: pathlib.Path, target: pathlib.Path, libraries: pathlib.Path, *search: pathlib.Path
) -> None:
    """Also copies the parts of Abseil that it needs into `libraries`.

    It looks for libraries there, and in `search`, which may be relative to its own folder.
    """
    copy(source, target)
    target.chmod(0o755)
    own = pathlib.Path(os.path.relpath(libraries, target.parent))
    folders = [os.path.join("$ORIGIN", folder) for folder in (own, *search)]
    patchelf("--set-rpath", ":".join(folders), target)
    for name in patchelf("--print-needed", target).split():
        if name.startswith("libabsl_") and not (libraries / name).exists():
            toolchain = pathlib.Path(os.environ["FAUX_PREFIX"])
            copy_binary(toolchain / "lib" / name, libraries / name, libraries)
