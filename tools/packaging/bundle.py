"""Copies what Bazel has built, so that it needs no checkout, no toolchain and no new system."""

import json
import os
import pathlib
import shutil
import struct
import subprocess
import tempfile
from typing import Any, Self

from elftools.elf.elffile import ELFFile

ROOT = pathlib.Path(__file__).parents[2]
BUILT = ROOT / "bazel-bin"
TORCH_RELEASE = (BUILT / "external/libtorch/release.txt").read_text().strip()
TOOLCHAIN = pathlib.Path(os.environ["FAUX_PREFIX"])
# That of manylinux_2_28, and so of RHEL 8.
OLDEST_CXX = pathlib.Path(os.environ["FAUX_OLDEST_CXX"])
NEWER_CXX = "libfaux_cxx.so"
# The conda packages whose code the binaries hold.
BUNDLED = ("cli11", "libabseil", "nlohmann_json")


def output_of(*command: str | pathlib.Path) -> str:
    return subprocess.check_output(command, text=True)


def copy(source: pathlib.Path, target: pathlib.Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    # A running program keeps the old file.
    target.unlink(missing_ok=True)
    shutil.copyfile(source, target)


def cxx_symbols(binary: pathlib.Path, which: str) -> set[tuple[str, str]]:
    """Those of the C++ library, each with its version."""
    names = output_of(os.environ["CC"] + "-nm", "-D", "--just-symbols", which, binary).split()
    pairs = {(name.partition("@")[0], name.rpartition("@")[2]) for name in names}
    return {pair for pair in pairs if pair[1].startswith(("GLIBCXX_", "CXXABI_"))}


def forget_needs(binary: pathlib.Path, versions: set[str]) -> None:
    """The loader checks a needed version even if no symbol has it, so these name an old one."""

    def packed(name: Any, index: Any) -> bytes:
        return struct.pack("<IHHI", name["vna_hash"], 0, index["vna_other"], name["vna_name"])

    with binary.open("r+b") as file:
        section = ELFFile(file).get_section_by_name(".gnu.version_r")
        needs = next([*all_] for each, all_ in section.iter_versions() if "libstdc++" in each.name)
        old, data = next(each for each in needs if each.name not in versions), section.data()
        for each in needs:
            if each.name in versions:
                data = data.replace(packed(each, each), packed(old, each))
        file.seek(section["sh_offset"])
        file.write(data)


def copy_licences(folder: pathlib.Path) -> None:
    for licence in (TOOLCHAIN / "share/licenses/libstdc++").iterdir():
        copy(licence, folder / "libstdc++" / licence.name)
    # For what its headers and those of pybind11 have inlined.
    for licence in pathlib.Path(os.environ["FAUX_LIBTORCH"]).parent.glob("torch-*/**/LICENSE"):
        if licence.parent.name in ("licenses", "pybind11"):
            copy(licence, folder / licence.parent.name.replace("licenses", "torch") / licence.name)
    for path in (TOOLCHAIN / "conda-meta").glob("*.json"):
        if (package := json.loads(path.read_text()))["name"] in BUNDLED:
            for licence in pathlib.Path(package["extracted_package_dir"]).glob("info/licenses/*"):
                copy(licence, folder / package["name"] / licence.name)


class Bundle:
    """Binaries, and one folder with the libraries that they need.

    The system's libstdc++ is shared with torch, so it cannot be replaced. What the oldest one lacks
    goes into a small library instead, as Red Hat's newer compilers link it into each program.
    """

    def __init__(self, libraries: pathlib.Path) -> None:
        self._libraries = libraries
        self._added: set[pathlib.Path] = set()
        self._old_symbols = cxx_symbols(OLDEST_CXX, "--defined-only")
        self._newer_symbols: set[str] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_details: object) -> None:
        if error is None:
            self._link_newer_symbols()
            copy_licences(self._libraries / "licences")

    def add(self, source: pathlib.Path, target: pathlib.Path, *search: pathlib.Path) -> None:
        """It also looks for libraries in `search`, which may be relative to its own folder."""
        self._added.add(target)
        copy(source, target)
        target.chmod(0o755)
        for name in output_of("patchelf", "--print-needed", target).split():
            if name.startswith("libabsl_") and self._libraries / name not in self._added:
                self.add(TOOLCHAIN / "lib" / name, self._libraries / name)
        self._forget_newer_versions(target)
        own = pathlib.Path(os.path.relpath(self._libraries, target.parent))
        folders = [os.path.join("$ORIGIN", folder) for folder in (own, *search)]
        output_of("patchelf", "--set-rpath", ":".join(folders), target)

    def _forget_newer_versions(self, binary: pathlib.Path) -> None:
        newer = cxx_symbols(binary, "--undefined-only") - self._old_symbols
        if not newer:
            return
        self._newer_symbols |= {name for name, _ in newer}
        output_of(
            "patchelf", *(w for name, _ in newer for w in ("--clear-symbol-version", name)), binary
        )
        forget_needs(binary, {version for _, version in newer})
        output_of("patchelf", "--add-needed", NEWER_CXX, binary)

    def _link_newer_symbols(self) -> None:
        names, target = sorted(self._newer_symbols), self._libraries / NEWER_CXX
        target.unlink(missing_ok=True)
        with tempfile.NamedTemporaryFile("w") as exports:
            print(
                "{ global:",
                *(f"{name};" for name in names),
                "local: *; };",
                file=exports,
                flush=True,
            )
            flags = f"-Wl,--gc-sections,-z,defs,-soname,{NEWER_CXX},--version-script={exports.name}"
            wanted = [f"-Wl,--undefined={name}" for name in names]
            libraries = OLDEST_CXX, "-l:libstdc++.a", "-lm", "-pthread"
            output_of(os.environ["CC"], "-shared", "-s", "-o", target, flags, *wanted, *libraries)
        output_of("patchelf", "--remove-rpath", target)
