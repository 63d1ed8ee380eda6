"""Installs the built library, its public headers, a CMake package and the faux command."""

import argparse
import os
import pathlib
import re
import string

from bundle import BUILT, ROOT, TORCH_RELEASE, Bundle, copy

# Their subfolders are internal.
PUBLIC_FOLDERS = ("meta_kernels", "fake", "crossref", "frontend")


class CMakeTemplate(string.Template):
    delimiter = "@"


def copy_header(header: pathlib.Path, folder: pathlib.Path) -> None:
    """With those of Faux's own headers that it includes."""
    copy(header, folder / header.relative_to(ROOT))
    for name in re.findall(r'^#include "(.+?)"', header.read_text(), re.MULTILINE):
        if (ROOT / name).is_file():
            copy_header(ROOT / name, folder)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev install", description=__doc__)
    parser.add_argument("prefix", type=pathlib.Path)
    parser.add_argument("--anywhere", action="store_true", help="leaves out where LibTorch is")
    options = parser.parse_args()
    prefix = options.prefix
    torch = [] if options.anywhere else [pathlib.Path(os.environ["FAUX_LIBTORCH"], "lib")]
    with Bundle(prefix / "lib/faux") as bundle:
        bundle.add(BUILT / "library/libfaux.so", prefix / "lib/libfaux.so", *torch)
        bundle.add(BUILT / "cli/faux", prefix / "bin/faux", pathlib.Path("../lib"), *torch)
    for folder in PUBLIC_FOLDERS:
        for header in (ROOT / folder).glob("*.h"):
            copy_header(header, prefix / "include/faux")
    (version,) = re.findall(r'kVersion.* = "(.+)"', (ROOT / "base/version.h").read_text())
    package = prefix / "lib/cmake/Faux"
    package.mkdir(parents=True, exist_ok=True)
    for path in pathlib.Path(__file__).parent.glob("*.cmake.in"):
        text = CMakeTemplate(path.read_text()).substitute(torch=TORCH_RELEASE, faux=version)
        (package / path.stem).write_text(text)


if __name__ == "__main__":
    main()
