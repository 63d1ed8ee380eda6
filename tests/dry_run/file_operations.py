"""Does seeded operations in the current folder, in many ways, and prints what each gives."""

import ctypes
import errno
import mmap
import os
import pathlib
import random
import shlex
import shutil
import stat
import subprocess
import sys
import threading

NAMES = ("a", "b", "c.pt", "d e", "caf\udce9")
libc = ctypes.CDLL(None, use_errno=True)
libc.fopen.restype = ctypes.c_void_p


def some_path(draw, root):
    if draw.random() < 0.5 and (found := sorted(str(p) for p in pathlib.Path(root).rglob("*"))):
        path = os.path.join(draw.choice(found), *draw.choices(NAMES, k=draw.choice([0, 0, 1])))
    else:
        path = os.path.join(root, *draw.choices(NAMES, k=draw.randint(1, 2)))
    return draw.choice([path, os.path.relpath(path), f"../{os.path.relpath(path, '..')}"])


def plant(seed, root):
    draw = random.Random(seed)
    os.mkdir(root)
    for _ in range(25):
        path = pathlib.Path(root, *draw.choices(NAMES, k=draw.randint(1, 3)))
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            if draw.random() < 0.2:
                path.symlink_to(draw.choice(["", f"{root}/"]) + draw.choice(NAMES))
            else:
                path.write_bytes(draw.randbytes(draw.randint(1, 9000)))
        except OSError:
            pass


def write(mode):
    def operation(path, _other):
        with open(path, mode) as file:
            file.write(b"new")

    return operation


def write_mapped(path, _other):
    with open(path, "r+b") as file:
        file.truncate(8)
        with mmap.mmap(file.fileno(), 8) as mapped:
            mapped[:3] = b"map"


def write_in_c(path, _other):
    if file := ctypes.c_void_p(libc.fopen(os.fsencode(path), b"w")):
        libc.fputs(b"from C", file)
        return libc.fclose(file)
    return ctypes.get_errno()


def unlink_raw(path, _other):
    return libc.syscall(87, os.fsencode(path))


def remove_at(path, _other):
    folder = os.open(os.path.dirname(path) or ".", os.O_RDONLY)
    try:
        os.remove(os.path.basename(path), dir_fd=folder)
    finally:
        os.close(folder)


def shell(line):
    def operation(*paths):
        words = line.format(*map(shlex.quote, paths))
        return subprocess.run(words, shell=True, capture_output=True, check=False).returncode

    return operation


OPERATIONS = {
    **{mode: write(mode) for mode in ("wb", "ab", "xb", "r+b")},
    **{each.__name__: each for each in (write_mapped, write_in_c, unlink_raw, remove_at)},
    **{line: shell(line) for line in ("echo sh >> {}", "rm -r {}", "touch {}", "cat {} > {}")},
    "rename": os.rename,
    "replace": os.replace,
    "link": lambda path, other: os.link(path, other, follow_symlinks=False),
    "symlink": lambda path, other: os.symlink(draw_target(path), other),
    "copy": shutil.copy2,
    "remove": lambda path, _: os.remove(path),
    "rmdir": lambda path, _: os.rmdir(path),
    "rmtree": lambda path, _: shutil.rmtree(path),
    "makedirs": lambda path, _: os.makedirs(path),
    "truncate": lambda path, _: os.truncate(path, 5),
    "chmod": lambda path, _: os.chmod(path, 0o750),
    "utime": lambda path, _: (os.utime(path, (1, 2)), os.stat(path).st_mtime),
    "read": lambda path, _: pathlib.Path(path).read_bytes()[:9],
    "list": lambda path, _: sorted(os.listdir(path)),
    "realpath": lambda path, _: os.path.realpath(path),
}


def draw_target(path):
    """No link leads out of the tree."""
    return os.path.abspath(path) if path.startswith(("/", "..")) else os.path.basename(path)


def report(name, paths):
    try:
        result = OPERATIONS[name](*paths)
    except OSError as error:
        result = errno.errorcode.get(error.errno, "refused")
    # Where two faults meet, file systems differ in which they name.
    if name in {"rename", "replace", "link"}:
        result = result is None
    os.write(1, f"> {name} {paths!a}: {result!a}\n".encode())


def on_a_thread(*call):
    thread = threading.Thread(target=report, args=call)
    thread.start()
    thread.join()


def in_a_fork(*call):
    if child := os.fork():
        os.waitpid(child, 0)
    else:
        report(*call)
        os._exit(0)


def main(seed, count):
    draw, root = random.Random(seed), os.getcwd()
    for _ in range(count):
        way = draw.choices([report, on_a_thread, in_a_fork], [12, 3, 1])[0]
        way(draw.choice(list(OPERATIONS)), (some_path(draw, root), some_path(draw, root)))
    for path in sorted(pathlib.Path().rglob("*")):
        contents = path.readlink() if path.is_symlink() else path.is_file() and path.read_bytes()
        os.write(1, f"> {path!a} {stat.filemode(path.lstat().st_mode)} {hash(contents)}\n".encode())


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
