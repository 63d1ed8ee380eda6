"""Files that were open before a block. Buffers and mappings take writes with no system call."""

import contextlib
import io
import mmap
import os
import pathlib
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from fauxtensor._dry_run.containment import linux

WRITERS = (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)
_AT_THAT_ADDRESS, _UNRESERVED = 0x10, 0x4000


def flush(files: Iterable[object]) -> None:
    for file in files:
        if isinstance(file, WRITERS):
            # A pipe might block, and is no file.
            with contextlib.suppress(OSError, ValueError, AttributeError):
                if file.writable() and os.path.isfile(file.fileno()):
                    file.flush()


class _Mapping(NamedTuple):
    start: int
    end: int
    offset: int
    inode: str
    path: str

    def map_again(self, descriptor: int, flags: int) -> None:
        size, rights = self.end - self.start, mmap.PROT_READ | mmap.PROT_WRITE
        flags |= _AT_THAT_ADDRESS
        linux.call("mmap", self.start, size, rights, flags, descriptor, self.offset)


def _mappings(rights: str) -> Iterator[_Mapping]:
    for line in os.fsdecode(pathlib.Path("/proc/self/maps").read_bytes()).split("\n"):
        if f" {rights} " in line and len(fields := line.split(maxsplit=5)) == 6:
            start, end = (int(each, 16) for each in fields[0].split("-"))
            yield _Mapping(start, end, int(fields[2], 16), *fields[4:])


def _is_locked(mapping: _Mapping) -> bool:
    """Databases share their locks through such files, and closing one would release them."""
    return f":{mapping.inode} " in pathlib.Path("/proc/locks").read_text()


@contextlib.contextmanager
def private_mappings(lets_through: Callable[[str], bool]) -> Iterator[None]:
    """Meanwhile, what is written to a mapped file, such as a NumPy memmap, stays in memory."""

    def share_again(mapping: _Mapping, descriptor: int) -> None:
        if any(each[:4] == mapping[:4] for each in _mappings("rw-p")):
            mapping.map_again(descriptor, mmap.MAP_SHARED)

    with contextlib.ExitStack() as at_end:
        for mapping in list(_mappings("rw-s")):
            is_file = os.path.isfile(mapping.path) and not mapping.path.startswith("/dev/")
            if is_file and not lets_through(mapping.path) and not _is_locked(mapping):
                descriptor = os.open(mapping.path, os.O_RDWR)
                at_end.callback(os.close, descriptor)
                mapping.map_again(descriptor, mmap.MAP_PRIVATE | _UNRESERVED)
                at_end.callback(share_again, mapping, descriptor)
        yield
