"""Refuses to load beside a release of torch that the engine was not built for.

It imports neither torch nor this package, so that the faux command can run it and start quickly.
"""

import importlib.util
import pathlib
import re
import runpy

BUILT_FOR = pathlib.Path(__file__).with_suffix(".txt").read_text().strip()
# Like (2, 11).
RELEASE = tuple(map(int, BUILT_FOR.split(".")[:2]))

_spec = importlib.util.find_spec("torch")
if _spec is None or _spec.origin is None:
    raise ImportError(f"fauxtensor needs torch {BUILT_FOR}, which is not installed")
TORCH_FOLDER = pathlib.Path(_spec.origin).parent

_found = runpy.run_path(str(TORCH_FOLDER / "version.py"))["__version__"]
if re.split(r"[^\d.]", _found)[0].rstrip(".") != BUILT_FOR:
    raise ImportError(
        f"fauxtensor was built for torch {BUILT_FOR}, but this is torch {_found}. "
        f"Install torch=={BUILT_FOR}, or install fauxtensor again from its source."
    )
