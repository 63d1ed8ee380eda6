"""Copies what a wheel has beside its Python source. Each release of torch adds its own engine."""

import os
import pathlib
import re
import sys

from bundle import BUILT, ROOT, TORCH_RELEASE, Bundle, copy


def python_tag() -> str:
    header = (pathlib.Path(os.environ["FAUX_PYTHON_HEADERS"]) / "patchlevel.h").read_text()
    return "cp" + "".join(re.findall(r"#define PY_M(?:AJ|IN)OR_VERSION\s+(\d+)", header))


def main(folder: pathlib.Path) -> None:
    built, package = BUILT / "python/fauxtensor", folder / "files/fauxtensor"
    engine = package / "_engines" / TORCH_RELEASE
    with Bundle(engine) as bundle:
        bundle.add(BUILT / "library/libfaux.so", engine / "libfaux.so")
        bundle.add(built / "_engine.so", engine / "_engine.so")
        bundle.add(BUILT / "cli/faux", engine / "faux")
        bundle.add(built / "_containment.so", package / "_containment.so")
    releases = sorted(each.name for each in engine.parent.iterdir())
    (package / "_torch_release.txt").write_text("\n".join(releases) + "\n")
    copy(ROOT / "tools/packaging/_faux_command.py", package.with_name("_faux_command.py"))
    copy(built / "pytest_plugin.py", package.with_name("_faux_pytest.py"))
    (folder / "python_tag").write_text(python_tag())


if __name__ == "__main__":
    main(pathlib.Path(sys.argv[1]))
