"""Each Python that a dry run starts runs this first, as `sitecustomize` in the run's folder.

It joins the run when it imports torch, so that other programs start as quickly as ever.
"""

import contextlib
import importlib
import importlib.util
import os
import sys
import time

_FOLDER = os.path.dirname(__file__)


def _tell(event: str) -> None:
    """members.py reads it."""
    with contextlib.suppress(OSError), open(f"{_FOLDER}/processes/{os.getpid()}.life", "a") as life:
        life.write(f"{time.monotonic()} {event}\n")


def _join() -> None:
    _tell("imported")
    if "fauxtensor" not in sys.modules and importlib.util.find_spec("fauxtensor") is None:
        sys.path.append(os.path.realpath(f"{_FOLDER}/packages"))
    try:
        process = importlib.import_module("fauxtensor._dry_run.process")
    except Exception as error:
        raise ImportError(
            f"a dry run has started {sys.executable}, which cannot load Faux: {error}"
        ) from error
    process.join(_FOLDER)


def _start() -> None:
    _tell("started")
    importlib.import_module("_faux_imports").AfterImport({"torch": _join}).start()
    # The installation may have a module of this name too.
    sys.path[:] = [path for path in sys.path if path != _FOLDER]
    own = sys.modules.pop(__name__)
    if importlib.util.find_spec(__name__) is None:
        sys.modules[__name__] = own
    else:
        importlib.import_module(__name__)


if __name__ == "sitecustomize":
    _start()
