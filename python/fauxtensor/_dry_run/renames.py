"""Makes the renames that would work for real, and that containment keeps from the kernel.

Those are of an older folder in an overlay without root, and of a file into a writable folder.
"""

import errno
import os
import shutil
import uuid
from typing import Any

from fauxtensor._core.diversions import Function, When, divert
from fauxtensor._dry_run.refusals import change_file
from fauxtensor._dry_run.simulation import current_simulation


def _rename(original: Function, src: Any, dst: Any, **folders: int | None) -> None:
    try:
        change_file(original, src, dst, **folders)
    except OSError as error:
        simulation = current_simulation()
        if error.errno != errno.EXDEV or simulation is None or any(folders.values()):
            raise
        source, target = os.path.abspath(os.fsdecode(src)), os.path.abspath(os.fsdecode(dst))
        parents = os.path.dirname(source), os.path.dirname(target)
        if simulation.lets_through(parents[0]) and not simulation.lets_through(parents[1]):
            error.strerror = "The only copy would leave a writable folder, and vanish"
            raise
        if (
            not simulation.lets_through(parents[1])
            and len({os.stat(p).st_dev for p in parents}) > 1
        ):
            raise
        _move(source, target)


def _move(source: str, target: str) -> None:
    if os.path.isdir(source) and not os.path.islink(source):
        if os.path.lexists(target):
            os.rmdir(target)
        os.mkdir(target)
        for name in os.listdir(source):
            os.replace(os.path.join(source, name), os.path.join(target, name))
        shutil.copymode(source, target)
        os.rmdir(source)
    else:
        draft = f"{os.path.dirname(target)}/.{uuid.uuid4().hex}"
        os.replace(shutil.copy2(source, draft, follow_symlinks=False), target)
        os.remove(source)


def declare_patches() -> None:
    divert(When.IN_FAKE_MODE, "os:rename", "os:replace")(_rename)
