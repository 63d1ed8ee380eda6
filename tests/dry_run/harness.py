"""Runs dry runs in forks, which saves importing torch again, and on kernels that allow less."""

import atexit
import contextlib
import ctypes
import dataclasses
import errno
import os
import pathlib
import signal
import stat
import struct
import sys
import tempfile
import time
import traceback

import fauxtensor
from fauxtensor._cli.main import main
from fauxtensor._dry_run.containment import linux

UNSHARE, PRCTL, LANDLOCK_CREATE_RULESET = 272, 157, 444
SYS_ADMIN = 21

# The first one imports much.
with fauxtensor.dry_run():
    pass


def deny(call, error, first_argument=None):
    """Has the kernel refuse a system call, as a container's filter does."""

    def step(code, value, if_not=0):
        return struct.pack("HBBI", code, 0, if_not, value)

    load, equals, answer = 0x20, 0x15, 0x06
    narrower = [] if first_argument is None else [step(load, 16), step(equals, first_argument, 1)]
    steps = [step(load, 0), step(equals, call, len(narrower) + 1), *narrower]
    steps += [step(answer, 0x50000 | error), step(answer, 0x7FFF0000)]
    code = ctypes.create_string_buffer(b"".join(steps))
    linux.call("prctl", 38, 1, 0, 0, 0)
    linux.call("prctl", 22, 2, struct.pack("HP", len(steps), ctypes.addressof(code)))


def as_it_is():
    pass


def without_privilege():
    if os.geteuid() == 0:
        linux.keep_capabilities(set(range(32)) - {SYS_ADMIN})


def as_in_docker():
    deny(UNSHARE, errno.EPERM)


def without_protection():
    as_in_docker()
    deny(LANDLOCK_CREATE_RULESET, errno.ENOSYS)


def without_dispatch():
    deny(PRCTL, errno.EINVAL, first_argument=59)


@dataclasses.dataclass
class Ended:
    status: int
    out: str
    err: str

    @property
    def ran_well(self):
        """Also for a script that has no use for a GPU."""
        return self.status == 0 or "since no work reached a GPU." in self.out


class Fork:
    """`body` runs in a process group of its own, and gives the exit status."""

    def __init__(self, body, kernel=as_it_is, stdin=None):
        self._streams = [tempfile.TemporaryFile() for _ in range(2)]  # noqa: SIM115
        sys.stdout.flush()
        self.pid = os.fork()
        if self.pid:
            return
        status = 1
        try:
            os.setpgid(0, 0)
            atexit._clear()
            for number, stream in enumerate(self._streams, 1):
                os.dup2(stream.fileno(), number)
            os.dup2(os.open(os.devnull, os.O_RDONLY) if stdin is None else stdin, 0)
            sys.stdin, sys.stdout, sys.stderr = sys.__stdin__, sys.__stdout__, sys.__stderr__
            signal.signal(signal.SIGINT, signal.default_int_handler)
            kernel()
            status = body() or 0
        except SystemExit as end:
            status = end.code
        except BaseException:
            traceback.print_exc()
        finally:
            sys.stdout.flush()
            os._exit(status)

    def last_words(self):
        return [text[-2000:] for text in self.printed()]

    def printed(self):
        return [os.pread(s.fileno(), 1 << 24, 0).decode(errors="replace") for s in self._streams]

    def wait_for_text(self, text):
        wait_until(lambda: text in "".join(self.printed()), self.last_words)

    def finish(self):
        try:
            flags = os.WEXITED | os.WNOHANG | os.WNOWAIT
            wait_until(lambda: os.waitid(os.P_PID, self.pid, flags), self.last_words)
        except BaseException:
            os.killpg(self.pid, signal.SIGKILL)
            raise
        return Ended(os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1]), *self.printed())


def wait_until(holds, describe=str):
    deadline = time.monotonic() + 120
    while not holds():
        assert time.monotonic() < deadline, describe()
        time.sleep(0.005)


def faux_run(*words, **options):
    return Fork(lambda: main(["run", *words]), **options)


def processes_in(folder):
    """The others whose current folder lies there."""
    found = []
    for link in pathlib.Path("/proc").glob("[0-9]*/cwd"):
        with contextlib.suppress(OSError):
            if link.readlink().is_relative_to(folder) and int(link.parent.name) != os.getpid():
                found.append(int(link.parent.name))
    return found


def tree(root="."):
    """All that a write could change, by path."""
    found = {}
    for folder, folders, files in os.walk(root):
        for path in [folder, *(os.path.join(folder, name) for name in folders + files)]:
            status = os.lstat(path)
            contents = os.readlink(path) if stat.S_ISLNK(status.st_mode) else None
            if stat.S_ISREG(status.st_mode):
                contents = pathlib.Path(path).read_bytes()
            found[path] = (contents, status.st_mode, status.st_mtime_ns, status.st_ctime_ns)
    return found
