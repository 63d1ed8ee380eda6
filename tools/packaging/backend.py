"""How pip builds Faux from source: with ./dev, for the torch and the Python that pip runs in."""

import io
import os
import pathlib
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
from collections.abc import Iterator

from bundle import PROJECT

ROOT_FILES = ".bazelignore .bazelrc BUILD.bazel MODULE.bazel README.md WORKSPACE dev pyproject.toml"


def pythons_that_may_install() -> Iterator[str]:
    """An installer may run this in an environment of its own, which lacks the user's torch."""
    yield sys.executable
    installer = pathlib.Path(f"/proc/{os.getppid()}")
    program = os.fsdecode((installer / "cmdline").read_bytes()).split("\0")[0]
    variables = os.fsdecode((installer / "environ").read_bytes()).split("\0")
    path = next((each[len("PATH=") :] for each in variables if each.startswith("PATH=")), "")
    if os.path.basename(program).startswith("python"):
        yield str(installer / "cwd" / (shutil.which(program, path=path) or program))
    for name in "VIRTUAL_ENV", "CONDA_PREFIX":
        if name in os.environ:
            yield f"{os.environ[name]}/bin/python"


def installed_torch(environment: dict[str, str]) -> str:
    find = "import importlib.util as u; print(u.find_spec('torch').submodule_search_locations[0])"
    for python in filter(os.path.exists, pythons_that_may_install()):
        found = subprocess.run(
            [python, "-c", find], env=environment, capture_output=True, text=True, check=False
        )
        if found.returncode == 0:
            return os.path.realpath(found.stdout.strip())
    sys.exit(
        "fauxtensor builds against the installed torch, and found none. Install torch first, or "
        "set FAUX_TORCH to its folder."
    )


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    name = f"{PROJECT['name']}-{PROJECT['version']}"
    metadata = (
        f"Metadata-Version: 2.2\nName: {PROJECT['name']}\nVersion: {PROJECT['version']}\n"
        f"Summary: {PROJECT['description']}\nRequires-Python: {PROJECT['requires-python']}\n"
        f"Dynamic: Requires-Dist\n"
    ).encode()
    packages = {each.parent for each in pathlib.Path().glob("*/BUILD.bazel")}
    folders = sorted(str(each) for each in packages if not each.is_symlink())
    with tarfile.open(f"{sdist_directory}/{name}.tar.gz", "w:gz") as archive:
        for path in *ROOT_FILES.split(), *folders:
            archive.add(
                path,
                f"{name}/{path}",
                filter=lambda each: None if "__pycache__" in each.name else each,
            )
        header = tarfile.TarInfo(f"{name}/PKG-INFO")
        header.size = len(metadata)
        archive.addfile(header, io.BytesIO(metadata))
    return f"{name}.tar.gz"


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    # pip hides the installed packages with these.
    environment = {
        k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "PYTHONNOUSERSITE")
    }
    environment["FAUX_TORCH"] = os.environ.get("FAUX_TORCH") or installed_torch(environment)
    environment["FAUX_PYTHON_HEADERS"] = sysconfig.get_path("include")
    built_before = os.path.lexists("bazel-bin")
    with tempfile.TemporaryDirectory() as folder:
        try:
            subprocess.run(["./dev", "wheel", folder], env=environment, check=True)
        finally:
            if not built_before:
                subprocess.run(
                    ["./dev", "bazel", "clean", "--expunge"], env=environment, check=False
                )
        (wheel,) = pathlib.Path(folder).iterdir()
        shutil.copy(wheel, wheel_directory)
        return wheel.name
