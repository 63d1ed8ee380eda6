"""Installs the built library, its public headers, a CMake package and the faux command."""

import argparse
import os
import pathlib
import string

from bundle import BUILT, PROJECT, ROOT, copy, copy_binary

# Their subfolders are internal.
PUBLIC_FOLDERS = ("meta_kernels", "fake", "crossref", "frontend")


class CMakeTemplate(string.Template):
    delimiter = "@"


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev install", description=__doc__)
    parser.add_argument("prefix", type=pathlib.Path)
    prefix = parser.parse_args().prefix
    libraries, torch = prefix / "lib/faux", pathlib.Path(os.environ["FAUX_LIBTORCH"], "lib")
    copy_binary(BUILT / "tools/packaging/libfaux.so", prefix / "lib/libfaux.so", libraries, torch)
    copy_binary(BUILT / "cli/faux", prefix / "bin/faux", libraries, torch)
    for folder in PUBLIC_FOLDERS:
        for header in (ROOT / folder).glob("*.h"):
            copy(header, prefix / "include/faux" / folder / header.name)
    release = (BUILT / "external/libtorch/release.txt").read_text().strip()
    package = prefix / "lib/cmake/Faux"
    package.mkdir(parents=True, exist_ok=True)
    for path in pathlib.Path(__file__).parent.glob("*.cmake.in"):
        text = CMakeTemplate(path.read_text()).substitute(torch=release, faux=PROJECT["version"])
        (package / path.stem).write_text(text)


if __name__ == "__main__":
    main()
