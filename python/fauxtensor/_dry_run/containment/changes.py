"""Says in one line what a dry run would have changed."""

import os
import stat
import tempfile
from collections.abc import Collection, Iterable

# For each path that a run has touched, its mode in the run's view.
Changes = dict[str, int]

_MOST_NAMED = 3


def mode_of(path: str) -> int:
    """0 if there is no such file."""
    try:
        return os.lstat(path).st_mode
    except OSError:
        return 0


def is_within(path: str, folders: Iterable[str]) -> bool:
    return any(f"{path}/".startswith(f"{folder.rstrip('/')}/") for folder in folders)


def is_bytecode(path: str) -> bool:
    return "__pycache__" in path.split("/")


def listed(paths: Collection[str]) -> str:
    """The first few, starting with those in the current folder."""
    here = f"{os.getcwd()}/"
    ordered = sorted(paths, key=lambda path: (not path.startswith(here), path.count("/"), path))
    names = [repr(path.removeprefix(here)) for path in ordered[:_MOST_NAMED]]
    if len(ordered) > _MOST_NAMED:
        names.append(f"{len(ordered) - _MOST_NAMED:,} more")
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))


def _is_scrap(path: str, mode: int, here: str, temporary: str) -> bool:
    """Whether it is what libraries leave in temporary folders, and no result."""
    if is_within(path, [here]) and here not in {"/", temporary}:
        return False
    is_unnamed = path.startswith((f"{temporary}/{tempfile.gettempprefix()}", "/dev/shm/"))
    return is_unnamed or (is_within(path, [temporary]) and not stat.S_ISREG(mode))


def describe(changes: Changes) -> list[str]:
    kinds: dict[str, list[str]] = {"overwritten": [], "removed": [], "created": []}
    here, temporary = os.getcwd(), os.path.realpath(tempfile.gettempdir())
    folders_in_use = {os.path.dirname(path) for path, mode in changes.items() if mode}
    for path, mode in changes.items():
        if is_bytecode(path) or path.endswith(".lock"):
            continue
        if os.path.lexists(path):
            kinds["overwritten" if mode else "removed"].append(path)
        elif mode and path not in folders_in_use and not _is_scrap(path, mode, here, temporary):
            kinds["created"].append(path)
    clauses = [f"{kind} {listed(paths)}" for kind, paths in kinds.items() if paths]
    return [f"a real run would have {'; '.join(clauses)}"] if clauses else []
