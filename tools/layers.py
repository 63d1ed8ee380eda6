"""Checks that includes and imports follow the layers, and that each test has a target."""

import ast
import os
import re
import sys

# A folder may include its own files, and those of the folders before it.
FOLDERS = (
    "containment",
    "base",
    "symbolic",
    "meta_kernels",
    "meta_kernels/core",
    "meta_kernels/rules",
    "infer",
    "torch_patches",
    "fake/tensor",
    "fake/dispatch",
    "fake/values",
    "fake/sparse",
    "fake/cuda",
    "profile/report",
    "profile/timeline",
    "profile/allocator",
    "profile/recorder",
    "fake/substitutes",
    "fake",
    "fake/internal",
    "crossref",
    "crossref/internal",
    "crossref/values",
    "crossref/rewrites",
    "crossref/audit/variations",
    "crossref/audit/report",
    "crossref/audit/checks",
    "crossref/audit/process",
    "crossref/audit/derive",
    "crossref/audit",
    "crossref/audit/suite",
    "frontend",
    "frontend/internal",
    "cli",
    "python/bindings",
    "python/bindings/core",
    "python/bindings/torch_patches",
    "python/bindings/audit",
    "python/bindings/compilers",
    "python/bindings/dry_run",
    "python/bindings/cli",
)
PACKAGE = "python/fauxtensor/"
# What each room of the Python package may import, besides itself and the engine.
ROOMS = {
    "_core": (),
    "_torch_patches": ("_core", "_pickling"),
    "_audit": ("_core", "_torch_patches"),
    "_compilers": ("_core", "_torch_patches"),
    "_dry_run": ("_core", "_torch_patches", "_pickling"),
    "_cli": ("_core", "_dry_run"),
}
USERS = ("benchmarks", "examples", "tests", "tools")
# What a folder and those before it must not take from LibTorch. Precompiled headers hide this from
# the build.
FORBIDDEN = {
    "meta_kernels/rules": r"ATen/(?!core/operator_name\.h)|torch/(?!headeronly/)",
    "infer": r"ATen/(?!core/(enum_tag|function_schema|ivalue|jit_type|operator_name)\.h)"
    r"|torch/(?!headeronly/)",
}
# Only these may include a header of the operating system. Those of C++ have no ending.
SYSTEM_SEAM = ("base/system_", "containment/")
C_LIBRARIES = ("zlib.h",)


def includes_of(path: str) -> list[str]:
    with open(path) as file:
        return re.findall(r'^#include "(.+?)"', file.read(), re.MULTILINE)


def imports_of(path: str) -> list[str]:
    with open(path) as file:
        nodes = list(ast.walk(ast.parse(file.read())))
    plain = [name.name for node in nodes if isinstance(node, ast.Import) for name in node.names]
    members = (node for node in nodes if isinstance(node, ast.ImportFrom))
    return plain + [f"{node.module}.{name.name}" for node in members for name in node.names]


def faults_of_module(path: str) -> list[str]:
    room, _, module = path.removeprefix(PACKAGE).partition("/")
    if not path.startswith(PACKAGE) or not module:
        return []
    if room not in ROOMS:
        return [f"{path}: {room} is in no layer"]
    allowed = {room, "_engine", "_torch_release", *ROOMS[room]}
    return [
        f"{path} must not import {name}"
        for name in imports_of(path)
        if f"{name}.".startswith("fauxtensor.") and f"{name}.".split(".")[1] not in allowed
    ]


def faults_of_seam(path: str) -> list[str]:
    with open(path) as file:
        names = re.findall(r"^#include <(.+\.h)>", file.read(), re.MULTILINE)
    return [
        f"{path} must reach {name} through base/system.h"
        for name in names
        if name not in C_LIBRARIES and not path.startswith(SYSTEM_SEAM)
    ]


def faults_of_test(path: str) -> list[str]:
    folder, name = os.path.split(path)
    if not (name.startswith("test_") or name.endswith("_test.cc")):
        return []
    with open(f"{folder}/BUILD.bazel") as file:
        targets = file.read()
    patterns = ("pytest_tests(", '"*.py"') if name.endswith(".py") else ('"*_test.cc"',)
    is_run = any(text in targets for text in (f'"{name}"', *patterns))
    return [] if is_run else [f"{path} is in no target"]


def faults_of(path: str) -> list[str]:
    if path.startswith("tests/"):
        return faults_of_test(path)
    if path.endswith(".py"):
        return faults_of_module(path)
    folder = os.path.dirname(path)
    if folder not in FOLDERS:
        return [] if path.startswith(USERS) else [f"{path}: {folder} is in no layer"]
    later = FOLDERS[FOLDERS.index(folder) + 1 :]
    forbidden = [text for last, text in FORBIDDEN.items() if last in (folder, *later)]
    return faults_of_seam(path) + [
        f"{path} must not include {name}"
        for name in includes_of(path)
        if os.path.dirname(name) in later
        or name.startswith(USERS)
        or any(re.match(text, name) for text in forbidden)
    ]


if __name__ == "__main__":
    sys.exit("\n".join(fault for path in sys.argv[1:] for fault in faults_of(path)) or None)
