"""Packs the built Python package and the faux command into a wheel."""

import argparse
import os
import pathlib
import re
import subprocess
import sys
import tempfile

from bundle import BUILT, PROJECT, ROOT, copy, copy_binary


def python_tag() -> str:
    header = (pathlib.Path(os.environ["FAUX_PYTHON_HEADERS"]) / "patchlevel.h").read_text()
    return "cp" + "".join(re.findall(r"#define PY_M(?:AJ|IN)OR_VERSION\s+(\d+)", header))


def add_files(tree: pathlib.Path) -> None:
    built, package = BUILT / "python/fauxtensor", tree / "fauxtensor"
    sources = ROOT / "python/fauxtensor"
    files = [p for p in sources.rglob("*") if p.is_file() and p.parent.name != "__pycache__"]
    for name in [*(str(p.relative_to(sources)) for p in files), "_torch_release.txt"]:
        copy(built / name, package / name)
    copy_binary(built / "_containment.so", package / "_containment.so", package)
    copy(ROOT / "tools/packaging/_faux_command.py", tree / "_faux_command.py")
    copy(built / "pytest_plugin.py", tree / "_faux_pytest.py")
    copy_binary(
        BUILT / "library/libfaux.so", package / "_libraries/libfaux.so", package / "_libraries"
    )
    copy_binary(built / "_engine.so", package / "_engine.so", package / "_libraries")
    copy_binary(BUILT / "cli/faux", package / "_faux", package / "_libraries")


def requirement_for(torch: str) -> str:
    """Source, nightly and NGC builds have versions such as 2.11.0a0, which come before 2.11.0."""
    series, _, patch = torch.rpartition(".")
    return f"torch>={torch}.dev0,<{series}.{int(patch) + 1}"


def add_metadata(tree: pathlib.Path) -> None:
    torch = (tree / "fauxtensor/_torch_release.txt").read_text().strip()
    groups = {"console_scripts": PROJECT["scripts"], **PROJECT.get("entry-points", {})}
    files = {
        "METADATA": [
            "Metadata-Version: 2.1",
            f"Name: {PROJECT['name']}",
            f"Version: {PROJECT['version']}",
            f"Summary: {PROJECT['description']}",
            f"Requires-Python: {PROJECT['requires-python']}",
            f"Requires-Dist: {requirement_for(torch)}",
            "Requires-Dist: cloudpickle",
        ],
        "WHEEL": [
            "Wheel-Version: 1.0",
            "Generator: faux",
            "Root-Is-Purelib: false",
            f"Tag: {python_tag()}-{python_tag()}-linux_x86_64",
        ],
        "entry_points.txt": [
            line
            for group, points in groups.items()
            for line in (f"[{group}]", *(f"{name} = {target}" for name, target in points.items()))
        ],
    }
    folder = tree / f"{PROJECT['name']}-{PROJECT['version']}.dist-info"
    folder.mkdir()
    for name, lines in files.items():
        (folder / name).write_text("\n".join(lines) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev wheel", description=__doc__)
    parser.add_argument("folder", type=pathlib.Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as tree:
        add_files(pathlib.Path(tree))
        add_metadata(pathlib.Path(tree))
        pack = [sys.executable, "-m", "wheel", "pack", tree, "--dest-dir", folder]
        subprocess.run(pack, check=True, stdout=sys.stderr)


if __name__ == "__main__":
    main()
