"""Runs the linters; `./dev lint [--fix] [FILE...]` sets up what they need."""

import argparse
import collections
import concurrent.futures
import itertools
import json
import os
import pathlib
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence

from lint_cache import Record, with_includes

LINTERS = pathlib.Path(os.environ["FAUX_LINTERS"])
PACKAGE_SOURCES = "python/fauxtensor/"
# By top folder. The examples take none, so they show that the public headers stand alone.
PRECOMPILED = {
    "base": "c10",
    "symbolic": "c10",
    "meta_kernels": "c10",
    "infer": "aten",
    "torch_patches": "aten",
    "fake": "aten",
    "profile": "aten",
    "crossref": "aten",
    "frontend": "aten",
    "cli": "aten",
    "python": "python",
    "tests": "tests",
}

Command = Sequence[str | pathlib.Path]


def project_files() -> list[str]:
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard"]
    names = subprocess.run(listing, check=True, capture_output=True, text=True).stdout.split("\n")
    return [name for name in names if os.path.isfile(name)]


def read(name: str) -> str:
    return pathlib.Path(name).read_text()


def compiler_flags() -> list[str]:
    prefix, torch = os.environ["FAUX_PREFIX"], os.environ["FAUX_LIBTORCH"]
    target = "x86_64-conda-linux-gnu"
    libraries = [
        f"{torch}/include",
        f"{torch}/include/torch/csrc/api/include",
        f"{prefix}/include",
        os.environ["FAUX_PYTHON_HEADERS"],
    ]
    return [
        "-std=c++20",
        "-DNDEBUG",
        "-DFAUX_WITHOUT_BUILD",
        f"--target={target}",
        f"--gcc-toolchain={prefix}",
        f"--sysroot={prefix}/{target}/sysroot",
        "-I.",
        *(f"-isystem{folder}" for folder in libraries),
    ]


def write_compile_commands() -> None:
    compiler, root = [str(LINTERS / "clang++"), *compiler_flags()], os.getcwd()
    entries = [
        {"directory": root, "file": name, "arguments": [*compiler, "-c", name]}
        for name in project_files()
        if name.endswith(".cc")
    ]
    pathlib.Path("compile_commands.json").write_text(json.dumps(entries, indent=1))


def precompiled_header(source: str) -> str | None:
    return PRECOMPILED.get(source.split("/", maxsplit=1)[0])


def precompile_commands(files: list[str], scratch: pathlib.Path) -> Iterator[Command]:
    names = {precompiled_header(name) for name in files if name.endswith(".cc")}
    flags = ["--no-default-config", *compiler_flags(), "-fpch-instantiate-templates"]
    for name in sorted(filter(None, names)):
        header = f"tools/precompiled/{name}.h"
        yield [LINTERS / "clang", *flags, "-xc++-header", header, "-o", scratch / f"{name}.pch"]


def commands(files: list[str], fix: bool) -> Iterator[Command]:
    def ending(*suffixes: str) -> list[str]:
        return [name for name in files if name.endswith(suffixes)]

    if cc := ending(".cc", ".h", ".cu"):
        yield [LINTERS / "clang-format", *(["-i"] if fix else ["--dry-run", "--Werror"]), *cc]
    if starlark := ending(".bazel", ".bzl", ".BUILD", "WORKSPACE"):
        flags = ["--lint=fix"] if fix else ["--lint=warn", "--mode=check"]
        yield [LINTERS / "buildifier", *flags, *starlark]
    if python := ending(".py", ".pyi"):
        yield [LINTERS / "ruff", "format", "--quiet", *([] if fix else ["--check"]), *python]
        yield [LINTERS / "ruff", "check", "--quiet", *(["--fix"] if fix else []), *python]
    if (workflows := [n for n in files if n.startswith(".github/workflows/")]) and not fix:
        yield [LINTERS / "actionlint", *workflows]
    if (cc or python) and not fix:
        yield [sys.executable, "tools/layers.py", *cc, *ending(".py")]


def check_types(files: list[str]) -> list[bool]:
    typed = [n for n in files if n.endswith((".py", ".pyi")) and not n.startswith("tests/")]
    if not typed:
        return []
    # Those that are not named may be imported.
    read_too = [name for name in project_files() if name.endswith((".py", ".pyi"))]
    record = Record(f"mypy {typed}", read_too)
    if record.has_passed():
        return [True]
    others = [name for name in typed if not name.startswith(PACKAGE_SOURCES)]
    flags = ["--python-executable", sys.executable, "--no-error-summary"]
    if not passes([LINTERS / "mypy", *flags, PACKAGE_SOURCES, *others]):
        return [False]
    record.note_pass()
    return [True]


def run(command: Command) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, check=False, capture_output=True, text=True)


def passes(command: Command) -> bool:
    done = run(command)
    if done.returncode != 0:
        print(f"{pathlib.Path(command[0]).name} failed:\n{done.stdout}{done.stderr}", flush=True)
    return done.returncode == 0


def tidy_record(source: str) -> Record:
    header = precompiled_header(source)
    return Record(
        "clang-tidy", with_includes(source, *([f"tools/precompiled/{header}.h"] if header else []))
    )


def batches(files: list[str]) -> list[list[str]]:
    """The sources that can be joined into one file, largest batch first."""
    groups = collections.defaultdict(list)
    for source in (name for name in files if name.endswith(".cc")):
        # Programs repeat main(), and rules repeat their registrar.
        alone = source.startswith("meta_kernels/") or "int main(" in read(source)
        folder = "python" if source.startswith("python/") else os.path.dirname(source)
        groups[source if alone else folder].append(source)
    return sorted(groups.values(), key=len, reverse=True)


def tidy(sources: list[str], scratch: pathlib.Path) -> list[bool]:
    """Checks sources as one file, since clang-tidy spends most of a run walking LibTorch.

    A failure may be a mere clash of private names, so each half is then checked again.
    """
    header = precompiled_header(sources[0])
    flags = compiler_flags() + (["-include-pch", f"{scratch}/{header}.pch"] if header else [])
    program: Command = [LINTERS / "clang-tidy", "--quiet", "--config-file=.clang-tidy"]
    if len(sources) == 1:
        return [passes([*program, sources[0], "--", *flags])]
    joined = scratch / sources[0].replace("/", "_")
    joined.write_text("".join(map(read, sources)))
    if run([*program, joined, "--", *flags]).returncode == 0:
        return [True] * len(sources)
    half = len(sources) // 2
    return tidy(sources[:half], scratch) + tidy(sources[half:], scratch)


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev lint", description="Runs the linters.")
    parser.add_argument("--fix", action="store_true", help="apply the formatters instead")
    parser.add_argument("files", nargs="*", help="relative to the root; by default all")
    parser.add_argument("--compile-commands", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.compile_commands:
        write_compile_commands()
        return 0
    workers = 1 if options.fix else len(os.sched_getaffinity(0))
    with (
        tempfile.TemporaryDirectory() as scratch,
        concurrent.futures.ThreadPoolExecutor(workers) as pool,
    ):
        files, folder = options.files or project_files(), pathlib.Path(scratch)
        results = list(pool.map(passes, commands(files, options.fix)))
        if not options.fix:
            records = {name: tidy_record(name) for name in files if name.endswith(".cc")}
            stale = [name for name, record in records.items() if not record.has_passed()]
            results += [True] * (len(records) - len(stale))
            types = pool.submit(check_types, files)
            if not all(pool.map(passes, precompile_commands(stale, folder))):
                return 1
            groups = batches(stale)
            for group, checked in zip(
                groups, pool.map(tidy, groups, itertools.repeat(folder)), strict=True
            ):
                results += checked
                for source in itertools.compress(group, checked):
                    records[source].note_pass()
            results += types.result()
    print(f"lint: {results.count(True)} passed, {results.count(False)} failed")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
