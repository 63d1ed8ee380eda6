"""The calls of Linux that Python's library lacks. A failure raises OSError."""

import ctypes
import fcntl
import os
import pathlib
import re
import signal
import socket
import struct
from collections.abc import Collection

NEW_MOUNTS, NEW_IPC, NEW_USERS = 0x20000, 0x8000000, 0x10000000
NEW_PROCESSES, NEW_NETWORK = 0x20000000, 0x40000000
READ_ONLY, NO_SETUID, NO_DEVICES, NO_EXEC = 1, 2, 4, 8
BIND, RECURSIVE, PRIVATE = 1 << 12, 1 << 14, 1 << 18

_DETACH = 2

_libc = ctypes.CDLL(None, use_errno=True)
_libc.syscall.restype = ctypes.c_long
_NUMBERS = {
    "mmap": 9,
    "capget": 125,
    "capset": 126,
    "pivot_root": 155,
    "prctl": 157,
    "mount": 165,
    "umount2": 166,
    "unshare": 272,
    "mount_setattr": 442,
    "landlock_create_ruleset": 444,
}


def call(name: str, *arguments: int | str | bytes | ctypes.Array[ctypes.c_uint32]) -> int:
    encoded = (os.fsencode(each) if isinstance(each, str) else each for each in arguments)
    words = (ctypes.c_long(each) if isinstance(each, int) else each for each in encoded)
    result: int = _libc.syscall(ctypes.c_long(_NUMBERS[name]), *words)
    if result == -1:
        number = ctypes.get_errno()
        raise OSError(number, f"{name}: {os.strerror(number)}")
    return result


def mount(source: str, target: str, kind: str = "", flags: int = 0, options: str = "") -> None:
    call("mount", source, target, kind, flags, options)


def bind_read_only(source: str, target: str) -> None:
    mount(source, target, flags=BIND | RECURSIVE)
    settings, at_recursive = struct.pack("4Q", READ_ONLY, 0, 0, 0), 0x8000
    call("mount_setattr", -1, target, at_recursive, settings, len(settings))


def mount_points() -> set[str]:
    lines = pathlib.Path("/proc/self/mountinfo").read_bytes().split(b"\n")[:-1]
    escape = re.compile(rb"\\([0-7]{3})")
    return {
        os.fsdecode(escape.sub(lambda found: bytes([int(found[1], 8)]), line.split(b" ")[4]))
        for line in lines
    }


def status_of(task: int) -> list[bytes]:
    """The fields of /proc/N/stat from the state on. Empty for one that has ended."""
    is_own_thread = os.path.exists(f"/proc/self/task/{task}")
    path = pathlib.Path("/proc/self/task" if is_own_thread else "/proc", str(task), "stat")
    try:
        fields = path.read_bytes().rpartition(b")")[2].split()
    except OSError:
        return []
    return [] if fields[:1] == [b"Z"] else fields


def children() -> list[int]:
    own = str(os.getpid()).encode()
    numbers = (int(name) for name in os.listdir("/proc") if name.isdigit())
    return [number for number in numbers if status_of(number)[1:2] == [own]]


def open_descriptors() -> list[int]:
    return list(map(int, os.listdir("/proc/self/fd")))


def change_root(folder: str) -> None:
    """Nothing of the old root stays within reach."""
    os.chdir(folder)
    call("pivot_root", ".", ".")
    call("umount2", ".", _DETACH)


def start_loopback() -> None:
    set_flags, up = 0x8914, 1
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, set_flags, struct.pack("16sH22x", b"lo", up))


def keep_capabilities(kept: Collection[int]) -> None:
    """This process, and each program that it starts, loses all others."""
    drop_from_bounds = 24
    last = int(pathlib.Path("/proc/sys/kernel/cap_last_cap").read_text())
    for capability in set(range(last + 1)).difference(kept):
        call("prctl", drop_from_bounds, capability)
    header, sets = (ctypes.c_uint32 * 2)(0x20080522), (ctypes.c_uint32 * 6)()
    call("capget", header, sets)
    mask = sets[1] & sum(1 << capability for capability in kept)
    call("capset", header, (ctypes.c_uint32 * 6)(mask, mask))


def die_with_parent() -> None:
    call("prctl", 1, signal.SIGKILL)


def adopt_orphans() -> None:
    call("prctl", 36, 1)


def check_landlock() -> None:
    call("landlock_create_ruleset", 0, 0, 1)
