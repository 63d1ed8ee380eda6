"""Tells the lines of the user's program from those of torch, Faux and the standard library."""

import os
import sys
import traceback
import types

_NOT_THE_USERS = {"torch", "fauxtensor", *sys.stdlib_module_names} - {"__main__"}


def text_of(frame: types.FrameType, line: int | None = None) -> str:
    """Like "train.py:12", or "timm/layers/mlp.py:44" in a package. Empty if not the user's."""
    module = str(frame.f_globals.get("__name__"))
    path = frame.f_code.co_filename
    if module.partition(".")[0] in _NOT_THE_USERS or path.startswith("<f"):
        return ""
    depth = module.count(".") + (2 if path.endswith("__init__.py") else 1)
    name = "/".join(path.split(os.sep)[-depth:])
    return f"{name}:{line or frame.f_lineno}".encode(errors="backslashreplace").decode()


def place_of(error: BaseException) -> str:
    """Like " at train.py:12", for the user's innermost line. Empty if there is none."""
    lines = [text_of(frame, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    return next((f" at {line}" for line in reversed(lines) if line), "")
