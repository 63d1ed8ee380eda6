import pathlib
import sqlite3  # noqa: F401 (conda's needs a newer C++ library than the one that torch would load)
import textwrap

import harness
import pytest


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The current one, which is empty."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def run(folder):
    """Dry-runs a script with the command, and checks that no file has changed."""

    def run(script, *options, arguments=(), **fork):
        pathlib.Path("train.py").write_text(textwrap.dedent(script))
        before = harness.tree()
        name = "train" if "-m" in options else "train.py"
        ended = harness.faux_run(*options, name, *arguments, **fork).finish()
        if not any(each.startswith(("--writable", "--json")) for each in options):
            assert harness.tree() == before
        return ended

    return run
