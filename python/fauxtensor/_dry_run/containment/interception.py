"""Python's side of the library in containment/, which catches a thread's system calls."""

import contextlib
import ctypes
import enum
import functools
import os
import pathlib
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator

from fauxtensor._dry_run.containment.changes import Changes, mode_of

_LIBRARY = pathlib.Path(__file__).parents[2] / "_containment.so"
# It makes the folder itself, so that no kill can leave one unowned. It then waits for a line, or
# for the end of all who could send one. Once the folder is renamed, the run finds it no more.
_JANITOR = """
trap "" PIPE; mkdir -m 700 "$0" || exit; echo made; read _
mv "$0" "$0.ended"; chmod -R u+rwX "$0.ended"; rm -rf "$0.ended"
"""


class Event(enum.Enum):
    """containment/policy.h has the same sent."""

    CHANGED = b"c"
    DROPPED = b"d"
    WRITE_REFUSED = b"w"
    CONNECTION_REFUSED = b"n"
    PROGRAM_REFUSED = b"p"
    PROGRAM_UNREACHED = b"u"
    LOADED_TORCH = b"t"


class _Membership(ctypes.Structure):
    _fields_ = (("policy", ctypes.c_void_p), ("lasts", ctypes.c_bool))


@functools.cache
def _library() -> ctypes.CDLL:
    library = ctypes.PyDLL(str(_LIBRARY))
    library.FauxLoadPolicy.restype = library.FauxCurrentPolicy.restype = ctypes.c_void_p
    library.FauxTakeRefusal.restype = ctypes.c_char
    return library


def _check(result: int, what: str) -> None:
    if result < 0:
        raise OSError(-result, f"{what}: {os.strerror(-result)}")


def _exchange(membership: _Membership) -> None:
    _check(_library().FauxExchangeMembership(ctypes.byref(membership)), "syscall user dispatch")


def is_in_use() -> bool:
    """Whether a thread of this process may be contained, now or from an earlier run."""
    return bool(_library().FauxHandlesSignal())


def current_policy() -> int | None:
    """What contains this thread, if anything does."""
    policy: int | None = _library().FauxCurrentPolicy()
    return policy


@contextlib.contextmanager
def under(policy: int | None) -> Iterator[None]:
    """The calling thread is contained by that policy, or by none."""
    membership = _Membership(policy, True)
    _exchange(membership)
    try:
        yield
    finally:
        _exchange(membership)


def take_refusal() -> Event | None:
    """This thread's latest, since the last call."""
    letter = _library().FauxTakeRefusal()
    return None if letter == b"\0" else Event(letter)


@contextlib.contextmanager
def scratch_folder() -> Iterator[pathlib.Path]:
    """It goes at the end of the block. After a kill, it goes with the last process of the run."""
    folder = f"{os.path.realpath(tempfile.gettempdir())}/faux-{secrets.token_hex(4)}"
    owner = os.getpid()
    janitor = subprocess.Popen(
        ["/bin/sh", "-c", _JANITOR, folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        cwd="/",
        env={"PATH": os.defpath},
        start_new_session=True,
    )
    try:
        if janitor.stdout is None or not janitor.stdout.readline():
            raise OSError(f"cannot make {folder}, which a dry run needs")
        yield pathlib.Path(folder)
    finally:
        if os.getpid() == owner:
            janitor.communicate(b"\n")


def _outputs() -> Iterator[str]:
    for stream in 1, 2, sys.stdout, sys.stderr:
        with contextlib.suppress(OSError, ValueError, AttributeError):
            status = os.fstat(stream if isinstance(stream, int) else stream.fileno())
            yield f"output={status.st_dev}:{status.st_ino}"


class Interception:
    """Changes below `shadowed` go to the scratch folder, and those below `writable` are real.

    All others are refused, but those to the devices whose paths start with one of `devices`.
    Python programs that the run starts find `python_path` first.
    """

    def __init__(
        self,
        scratch: pathlib.Path,
        *,
        shadowed: str,
        writable: Iterable[str],
        network: bool,
        python_path: pathlib.Path,
        confines_programs: bool = True,
        devices: Iterable[str] = (),
    ) -> None:
        self._journal = scratch / "journal"
        self._journal.touch()
        (scratch / "files").mkdir()
        (scratch / "sockets").mkdir()
        (scratch / "preload").symlink_to(_LIBRARY)
        settings = [
            f"shadowed={shadowed.rstrip('/')}",
            *(f"writable={folder.rstrip('/')}" for folder in writable),
            *(f"device={start}" for start in devices),
            *(["network=1"] if network else []),
            *(["confine=1"] if confines_programs else []),
            *_outputs(),
            f"add=LD_PRELOAD={scratch}/preload",
            f"add=PYTHONPATH={python_path}",
        ]
        (scratch / "policy").write_bytes(b"".join(os.fsencode(each) + b"\0" for each in settings))
        self.policy: int = _library().FauxLoadPolicy(os.fsencode(scratch))
        if not self.policy:
            raise OSError(f"cannot read {scratch}/policy")

    def contain_for_good(self) -> None:
        _exchange(_Membership(self.policy, True))

    def confine(self) -> None:
        """The kernel then refuses what goes around the interception, also for good."""
        _check(_library().FauxConfine(ctypes.c_void_p(self.policy)), "Landlock")

    def release_native_threads(self) -> None:
        _library().FauxEndRun(ctypes.c_void_p(self.policy))

    def events(self) -> dict[Event, set[str]]:
        events: dict[Event, set[str]] = {}
        for record in self._journal.read_bytes().split(b"\0")[:-1]:
            events.setdefault(Event(record[:1]), set()).add(os.fsdecode(record[1:]))
        return events

    def changes(self) -> Changes:
        paths = self.events().get(Event.CHANGED, ())
        with under(self.policy):
            return {path: mode_of(path) for path in paths}
