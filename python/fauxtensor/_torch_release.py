"""Finds the engine for the installed release of torch, and refuses to load without one.

It imports neither torch nor this package, so that the faux command can run it and start quickly.
"""

import importlib.util
import pathlib
import re
import runpy

_BUILT_FOR = pathlib.Path(__file__).with_suffix(".txt").read_text().split()
_CHOICES = " or ".join(_BUILT_FOR)

_spec = importlib.util.find_spec("torch")
if _spec is None or _spec.origin is None:
    raise ImportError(f"fauxtensor needs torch {_CHOICES}, which is not installed")
TORCH_FOLDER = pathlib.Path(_spec.origin).parent

_found = runpy.run_path(str(TORCH_FOLDER / "version.py"))["__version__"]
_number = re.split(r"[^\d.]", _found)[0].rstrip(".")
if _number not in _BUILT_FOR:
    raise ImportError(
        f"fauxtensor was built for torch {_CHOICES}, but this is torch {_found}. Install "
        f"torch=={_BUILT_FOR[-1]}, or build fauxtensor for this torch: run `pip install "
        "--force-reinstall --no-deps --no-cache-dir .` in a checkout of Faux."
    )
# Like (2, 11).
RELEASE = tuple(map(int, _number.split(".")[:2]))
# In a wheel. Bazel puts its one engine beside this file.
ENGINE_FOLDER = pathlib.Path(__file__).with_name("_engines") / _number
