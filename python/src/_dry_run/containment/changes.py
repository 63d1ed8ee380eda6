"""Says in one line what a dry run would have changed."""

import os
import tempfile
from collections.abc import Collection, Iterable, Mapping

_MOST_NAMED = 3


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


def describe(changes: Mapping[str, bool]) -> list[str]:
    """`changes` tells whether each path that the run touched would exist at its end."""
    kinds: dict[str, list[str]] = {"overwritten": [], "removed": [], "created": []}
    folders_in_use = {os.path.dirname(path) for path, exists in changes.items() if exists}
    temporary = [os.path.realpath(tempfile.gettempdir()), "/dev/shm"]
    for path, exists in changes.items():
        if is_bytecode(path):
            continue
        if not os.path.lexists(path):
            is_scrap = is_within(path, temporary) and not is_within(path, [os.getcwd()])
            if exists and not is_scrap and path not in folders_in_use:
                kinds["created"].append(path)
        else:
            kinds["overwritten" if exists else "removed"].append(path)
    clauses = [f"{kind} {listed(paths)}" for kind, paths in kinds.items() if paths]
    return [f"a real run would have {'; '.join(clauses)}"] if clauses else []
