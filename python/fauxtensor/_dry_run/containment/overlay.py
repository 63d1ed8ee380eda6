"""A copy of the whole tree of mounts, in which every change goes to memory.

The kernel drops that memory with the last process of the mount namespace.
"""

import contextlib
import os
import pathlib
import stat
from collections.abc import Collection

from fauxtensor._dry_run.containment import linux
from fauxtensor._dry_run.containment.changes import Changes, is_within, mode_of

# The new tree is built over a folder that it does not need.
_STAGE = "/dev/pts"
_ROOT = f"{_STAGE}/root"
# No GPU is among them.
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty")
_DEVICE_LINKS = {
    "fd": "/proc/self/fd",
    "stdin": "/proc/self/fd/0",
    "stdout": "/proc/self/fd/1",
    "stderr": "/proc/self/fd/2",
    "ptmx": "pts/ptmx",
}
_MADE_ANEW = ("/dev", "/proc", "/sys")


def _can_set(attribute: str) -> bool:
    try:
        os.setxattr(_STAGE, attribute, b"")
    except OSError:
        return False
    return True


def _make_like(real: str, folder: str) -> None:
    status = os.stat(real)
    os.makedirs(folder, exist_ok=True)
    os.chmod(folder, stat.S_IMODE(status.st_mode))
    # Only root can give it away.
    with contextlib.suppress(OSError):
        os.chown(folder, status.st_uid, status.st_gid)


class Overlay:
    """Its process must have new mount and process namespaces.

    In a user namespace, the kernel cannot copy up a folder of another owner. So the folders above
    each of `places_of_work` are made beforehand.
    """

    def __init__(self, writable: Collection[str], places_of_work: Collection[str]) -> None:
        linux.mount("none", "/", flags=linux.RECURSIVE | linux.PRIVATE)
        self._mounts = {path for path in linux.mount_points() if not is_within(path, _MADE_ANEW)}
        self._prepared = sorted(
            {str(up) for place in places_of_work for up in pathlib.Path(place, "_").parents}
        )
        linux.mount("tmpfs", _STAGE, "tmpfs")
        self.stage = os.open(_STAGE, os.O_RDONLY)
        self.is_privileged = _can_set("trusted.faux")
        # Without them, a folder cannot be removed and made again.
        self.has_attributes = self.is_privileged or _can_set("user.faux")
        # The real folder of each layer, by the layer's number.
        self._layers: list[str] = []
        os.mkdir(_ROOT)
        self._place("/")
        self._make_kernel_folders()
        for folder in writable:
            os.makedirs(_ROOT + folder, exist_ok=True)
            linux.mount(folder, _ROOT + folder, flags=linux.BIND | linux.RECURSIVE)
        here = os.getcwd()
        linux.change_root(_ROOT)
        os.chdir(here)

    def _overlay(self, path: str, lower: str) -> None:
        layer = f"{_STAGE}/{len(self._layers)}"
        self._layers.append(path)
        _make_like(path, f"{layer}/upper")
        os.mkdir(f"{layer}/work")
        for folder in self._prepared:
            if not self.is_privileged and is_within(folder, [path]) and os.path.isdir(folder):
                _make_like(folder, f"{layer}/upper/{os.path.relpath(folder, path)}")
        features = "redirect_dir=on,metacopy=on" if self.is_privileged else "userxattr"
        flags = os.statvfs(path).f_flag & (linux.READ_ONLY | linux.NO_EXEC)
        # A descriptor's name needs no escapes.
        source = os.open(lower, os.O_PATH)
        try:
            linux.mount(
                "overlay",
                _ROOT + path,
                "overlay",
                flags | linux.NO_DEVICES | linux.NO_SETUID,
                f"lowerdir=/proc/self/fd/{source},upperdir={layer}/upper,workdir={layer}/work,"
                + features,
            )
        finally:
            os.close(source)

    def _place(self, path: str) -> None:
        below = [each for each in self._mounts if each != path and is_within(each, [path])]
        inside = [each for each in below if not is_within(os.path.dirname(each), below)]
        # A socket or a pipe would lead out of the run.
        if os.path.isfile(path):
            linux.bind_read_only(path, _ROOT + path)
        if not os.path.isdir(path):
            return
        try:
            self._overlay(path, path)
        except OSError:
            if not below and path != "/":
                linux.bind_read_only(path, _ROOT + path)
                return
            # Without privilege, no overlay may uncover what a mount hides.
            self._overlay(path, self._outline_of(path))
            inside = [each for each in _entries_of(path) if not os.path.islink(each)]
        for each in inside:
            if each not in _MADE_ANEW:
                self._place(each)

    def _outline_of(self, path: str) -> str:
        """A folder with the same links, and an empty place for each other entry."""
        outline = pathlib.Path(f"{_STAGE}/outline{len(self._layers)}")
        outline.mkdir()
        for entry in map(pathlib.Path, _entries_of(path)):
            if os.path.islink(entry):
                (outline / entry.name).symlink_to(entry.readlink())
            elif os.path.isdir(entry):
                (outline / entry.name).mkdir()
            elif os.path.isfile(entry):
                (outline / entry.name).touch()
        return str(outline)

    def _make_kernel_folders(self) -> None:
        restricted = linux.NO_SETUID | linux.NO_DEVICES | linux.NO_EXEC
        linux.mount("proc", f"{_ROOT}/proc", "proc", restricted)
        linux.bind_read_only(f"{_ROOT}/proc/sys", f"{_ROOT}/proc/sys")
        linux.bind_read_only("/sys", f"{_ROOT}/sys")
        devices = pathlib.Path(f"{_ROOT}/dev")
        linux.mount("tmpfs", str(devices), "tmpfs", options="mode=755")
        for name in _DEVICES:
            (devices / name).touch()
            linux.bind_read_only(f"/dev/{name}", str(devices / name))
        for name, target in _DEVICE_LINKS.items():
            (devices / name).symlink_to(target)
        for name in "pts", "shm":
            (devices / name).mkdir()
        linux.mount("devpts", str(devices / "pts"), "devpts", options="newinstance,ptmxmode=666")
        self._place("/dev/shm")

    def changes(self) -> Changes:
        changes = {}
        for number, real in enumerate(self._layers):
            upper = f"/proc/self/fd/{self.stage}/{number}/upper"
            for folder, folders, files in os.walk(upper):
                for name in folders + files:
                    # A folder that only holds changes has no such mark.
                    kept = f"{folder}/{name}"
                    if os.path.isdir(kept) and not os.path.islink(kept) and not _is_new(kept):
                        continue
                    path = f"{real.rstrip('/')}{folder.removeprefix(upper)}/{name}"
                    changes[path] = mode_of(path)
        return changes


def _is_new(upper_folder: str) -> bool:
    marks = (".overlay.opaque", ".overlay.redirect")
    with contextlib.suppress(OSError):
        return any(name.endswith(marks) for name in os.listxattr(upper_folder))
    return False


def _entries_of(folder: str) -> list[str]:
    try:
        return [os.path.join(folder, name) for name in os.listdir(folder)]
    except PermissionError:
        return []
