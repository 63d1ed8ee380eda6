"""Runs the examples of the README and the docs.

A comment beside a line that prints is part of the output, unless it is a sentence.
"""

import pathlib
import re
import shlex
import shutil
import subprocess
import sys

import pytest
import torch

import fauxtensor

ROOT = pathlib.Path.cwd()
LIBRARY = ROOT / "tests/docs/libmyops.so"


def examples(language):
    found = []
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]:
        text = page.read_text()
        for block in re.finditer(rf"^```{language}\n(.*?)^```$", text, re.MULTILINE | re.DOTALL):
            line = text.count("\n", 0, block.start(1)) + 1
            found.append((f"{page.stem}_{line}", block[1]))
    assert found
    return found


def each(cases):
    return pytest.mark.parametrize(("name", "code"), cases, ids=[name for name, _ in cases])


def check_output(code, output):
    for promised in re.findall(
        r"(?:print\(|std::cout).*  (?:#|//) (.*[^.\n])$", code, re.MULTILINE
    ):
        assert re.search(".*".join(map(re.escape, promised.split("..."))), output)


class Scaled(torch.nn.Module):
    def forward(self, x):
        return (2 * x).sum(-1)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    torch.ops.load_library(LIBRARY)
    shutil.copy(LIBRARY, folder)
    (folder / "examples.txt").write_text("mylib::scale(float32[3, 4], 2.0)\n")
    sizes = {"x": {0: torch.export.Dim("batch"), 1: torch.export.Dim("seq")}}
    program = torch.export.export(Scaled(), (torch.ones(3, 5),), dynamic_shapes=sizes)
    torch.export.save(program, folder / "model.pt2")
    with fauxtensor.CrossRefMode(record=True) as check:
        torch.ones(2).sin()
    check.save_trace(folder / "step.gz")
    return folder


@pytest.fixture(autouse=True)
def among_files(files, monkeypatch):
    monkeypatch.chdir(files)


@each(examples("python"))
def test_python(name, code, capsys):
    model, x = torch.nn.Linear(4, 2), torch.rand(3, 4)
    given = {
        "torch": torch,
        "fauxtensor": fauxtensor,
        "model": model,
        "real_weight": model.weight,
        "x": x,
        "table": {torch.ops.aten.t.default: lambda x: x.transpose(0, -1)},
        "test": lambda: model(x).shape == (3, 2),
    }
    exec(compile(code, name, "exec"), given)
    check_output(code, capsys.readouterr().out)


@each([(name, code) for name, code in examples("cpp") if "FAUX_RULES" not in code])
def test_cpp(name, code):
    command = [ROOT / "tests/docs/examples", f"--gtest_filter=Example.{name}"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert "[  PASSED  ] 1 test" in done.stdout, done.stdout + done.stderr
    check_output(code, done.stdout)


@each(
    [
        (name, line)
        for name, code in examples("sh")
        for line in re.findall(r"^(?:\./dev )?faux (?!run|calibrate)(.*)$", code, re.MULTILINE)
    ]
)
def test_command(name, code):
    command = [ROOT / "cli/faux", *shlex.split(code, comments=True)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, f"{name}: {done.stdout}{done.stderr}"


@pytest.mark.parametrize(
    ("program", "module", "status", "text"),
    [
        ("pytest", "pytest -p fauxtensor.pytest_plugin -p no:cacheprovider", 1, "strides"),
        ("faux", "fauxtensor", 0, "Fits on h100"),
    ],
)
def test_installed_commands_of_the_readme(program, module, status, text):
    (words,) = re.findall(rf"^{program} (.*)$", (ROOT / "README.md").read_text(), re.MULTILINE)
    command = [sys.executable, "-m", *module.split(), *words.split()]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert (done.returncode, text in done.stdout) == (status, True), done.stdout + done.stderr
