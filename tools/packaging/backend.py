"""How pip builds Faux from source: with ./dev, for the torch and the Python that pip runs in."""

import os
import pathlib
import shutil
import subprocess
import sys
import sysconfig
import tempfile


def installed_torch(environment: dict[str, str]) -> str:
    find = "import importlib.util as u; print(u.find_spec('torch').submodule_search_locations[0])"
    found = subprocess.run(
        [sys.executable, "-c", find], env=environment, capture_output=True, text=True, check=False
    )
    if found.returncode != 0:
        sys.exit(
            "fauxtensor builds against the installed torch. Install torch first. With another "
            "installer than pip, also switch off build isolation."
        )
    return found.stdout.strip()


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    # pip hides the installed packages with these.
    environment = {
        k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "PYTHONNOUSERSITE")
    }
    environment["FAUX_TORCH"] = installed_torch(environment)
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
