"""The ways in which `faux run` has the kernel contain a script, from the best one down.

Three processes take part in a try. The command calls `prepare`, the monitor `isolate` and
`findings`, and the script `enter`.
"""

import contextlib
import dataclasses
import os
import pathlib
import sysconfig
import tempfile
from collections.abc import Iterator, Sequence

from fauxtensor._dry_run.containment import interception, linux
from fauxtensor._dry_run.containment.changes import Changes
from fauxtensor._dry_run.containment.interception import Event, Interception
from fauxtensor._dry_run.containment.overlay import Overlay
from fauxtensor._dry_run.settings import Settings

# What root needs for files, users, signals and ports, and nothing that reaches past the mounts.
_CAPABILITIES_OF_ROOT = (0, 1, 3, 4, 5, 6, 7, 10)
_SITE_PACKAGES = os.path.realpath(sysconfig.get_path("purelib"))
# Python then finds the run's folder whatever becomes of PYTHONPATH.
_PATH_FILE = f"{_SITE_PACKAGES}/faux_dry_run.pth"


@dataclasses.dataclass(frozen=True)
class Findings:
    changes: Changes = dataclasses.field(default_factory=dict)
    events: dict[Event, set[str]] = dataclasses.field(default_factory=dict)


class Level:
    """This one contains nothing."""

    # Where the run's processes meet.
    folder: pathlib.Path

    def __init__(self, settings: Settings, arguments: Sequence[str]) -> None:
        self._settings, self._arguments = settings, arguments

    @contextlib.contextmanager
    def prepare(self) -> Iterator[None]:
        with interception.scratch_folder() as self._scratch:
            self.folder = self._scratch / "run"
            yield

    def isolate(self) -> None:
        """Raises OSError if the kernel does not allow this level."""
        if not self._settings.lets_all_through:
            raise OSError("the script would change real files")
        linux.adopt_orphans()

    def enter(self) -> None:
        linux.die_with_parent()

    def findings(self) -> Findings:
        return Findings()


class Denying(Level):
    """Landlock denies writes. The interception names them, and shadows shared memory."""

    def isolate(self) -> None:
        linux.check_landlock()
        linux.adopt_orphans()
        self._interception = Interception(
            self._scratch,
            shadowed="/dev/shm",
            writable=self._settings.writable,
            network=self._settings.network,
            python_path=self.folder,
        )
        (self._scratch / "tmp").mkdir()
        # This fails if the kernel cannot intercept.
        with interception.under(self._interception.policy):
            pass

    def enter(self) -> None:
        super().enter()
        os.environ["TMPDIR"] = tempfile.tempdir = str(self._scratch / "tmp")
        self._interception.confine()
        self._interception.contain_for_good()

    def findings(self) -> Findings:
        return Findings(events=self._interception.events())


class Vanishing(Level):
    """Namespaces give the script its own files, network and processes."""

    folder = pathlib.Path("/dev/faux/run")
    _interception: Interception | None = None

    @contextlib.contextmanager
    def prepare(self) -> Iterator[None]:
        yield

    def isolate(self) -> None:
        if "/" in self._settings.writable:
            raise OSError("no overlay is needed")
        here, user, group = os.stat("."), os.geteuid(), os.getegid()
        self._unshare(user, group)
        # Only a child has the new numbers for processes. All others end with that one.
        if child := os.fork():
            os.waitpid(child, 0)
            os._exit(0)
        if not self._settings.network:
            linux.start_loopback()
        writable = list(filter(os.path.isdir, self._settings.writable))
        self._overlay = Overlay(writable, self._places_of_work())
        self.folder.parent.mkdir()
        if not self._settings.lets_through(_PATH_FILE):
            with contextlib.suppress(OSError), open(_PATH_FILE, "w") as file:
                file.write(f"import sys; sys.path.insert(0, '{self.folder}')")
        # The overlay could not replace the files of another user or group.
        is_shared = (here.st_uid, here.st_gid) != (user, group)
        if not self._overlay.is_privileged and (is_shared or not self._overlay.has_attributes):
            self._interception = Interception(
                self.folder.parent,
                shadowed="/",
                writable=self._settings.writable,
                network=True,
                python_path=self.folder,
                confines_programs=False,
            )

    def _unshare(self, user: int, group: int) -> None:
        kinds = linux.NEW_MOUNTS | linux.NEW_PROCESSES | linux.NEW_IPC
        kinds |= 0 if self._settings.network else linux.NEW_NETWORK
        try:
            linux.call("unshare", kinds)
        except PermissionError:
            linux.call("unshare", kinds | linux.NEW_USERS)
            maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1"}
            for name, text in (maps | {"gid_map": f"{group} {group} 1"}).items():
                pathlib.Path("/proc/self", name).write_text(text)

    def _places_of_work(self) -> set[str]:
        named = (word.rpartition("=")[2] for word in self._arguments)
        in_variables = (value for value in os.environ.values() if value.startswith("/"))
        places = (os.getcwd(), tempfile.gettempdir(), _SITE_PACKAGES, *named, *in_variables)
        return {os.path.realpath(place) for place in places}

    def enter(self) -> None:
        os.close(self._overlay.stage)
        linux.keep_capabilities(_CAPABILITIES_OF_ROOT if os.geteuid() == 0 else ())
        if self._interception is not None:
            self._interception.contain_for_good()

    def findings(self) -> Findings:
        changes = self._overlay.changes()
        changes.pop(_PATH_FILE, None)
        if self._interception is not None:
            changes |= self._interception.changes()
        tried = not self._settings.network and _has_failed_connections()
        return Findings(changes, {Event.CONNECTION_REFUSED: set()} if tried else {})


def _has_failed_connections() -> bool:
    lines = pathlib.Path("/proc/self/net/snmp").read_text().splitlines()
    names, counts = (" ".join(lines[start::2]).split() for start in (0, 1))
    failures = {"OutNoRoutes", "AttemptFails", "NoPorts"}
    return any(count != "0" for name, count in zip(names, counts, strict=True) if name in failures)


LEVELS = (Vanishing, Denying, Level)
