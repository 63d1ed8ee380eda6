"""The wheel's faux command, which starts the program on the installed torch's libraries.

`run`, `calibrate` and a command that imports a module go to Python, which starts more slowly.
"""

import os
import pathlib
import runpy
import signal
import sys


def main() -> int:
    package = pathlib.Path(__file__).with_name("fauxtensor")
    try:
        release = runpy.run_path(str(package / "_torch_release.py"))
    except ImportError as error:
        print(f"faux: {error}", file=sys.stderr)
        return 2
    if sys.argv[1:2] in (["run"], ["calibrate"]) or any(
        word.partition("=")[0] == "--import" for word in sys.argv[1:]
    ):
        os.execv(sys.executable, [sys.executable, "-m", "fauxtensor", *sys.argv[1:]])
    folders = [str(release["TORCH_FOLDER"] / "lib"), os.environ.get("LD_LIBRARY_PATH")]
    os.environ["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, folders))
    # Python ignores it, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(release["ENGINE_FOLDER"] / "faux", ["faux", *sys.argv[1:]])
