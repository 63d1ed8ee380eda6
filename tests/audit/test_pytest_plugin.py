import json
import os
import re
import subprocess
import sys
import xml.etree.ElementTree as ET

import pytest

LIBRARY = """
import ctypes, torch
library = torch.library.Library("mylib", "DEF")
def define(name, real, fake=None, schema="(Tensor x) -> Tensor"):
    library.define(name + schema)
    library.impl(name, real, "CPU" if fake else "CompositeImplicitAutograd")
    if fake:
        torch.library.register_fake("mylib::" + name, fake, lib=library)
def fragile(x):
    print("chatter")
    return x.clone() if x.numel() else ctypes.string_at(0)
def picky(x):
    torch._check(x.dim() == 2)
    return x.clone()
define("right", picky, picky)
define("strides", torch.clone, lambda x: x.new_empty(x.shape))
define("fragile", fragile, torch.empty_like)
define("unused", torch.clone, torch.empty_like)
define("composite", lambda x: x * 2)
define("gradient", torch.clone, torch.empty_like)
torch.library.register_autograd("mylib::right", lambda _, g: torch.ops.mylib.gradient(g))
define("rare", lambda x, *, wide: x.to(torch.double if wide else x.dtype, copy=True),
       lambda x, *, wide: x.clone(), "(Tensor x, *, bool wide) -> Tensor")
define("fill", lambda x, dtype: x.fill_(1)[0].to(dtype, copy=True),
       lambda x, dtype: x[0].to(dtype, copy=True), "(Tensor(a!) x, ScalarType dtype) -> Tensor")
"""

SUITE = """
import pytest, torch, mylib
ops = torch.ops.mylib
def test_invalid():
    with pytest.raises(RuntimeError):
        ops.right(torch.ones(3))
def test_fake():
    with torch._subclasses.FakeTensorMode():
        ops.unused(torch.ones(2))
def test_backward():
    ops.right(torch.ones(2, 3, requires_grad=True)).sum().backward()
@pytest.mark.parametrize("name", ["strides", "fragile", "composite"])
def test_simple(name):
    with torch.inference_mode():
        getattr(ops, name)(torch.ones(2, 3))
def test_many():
    for size in range(2, 200):
        ops.rare(torch.ones(size), wide=size == 150)
def test_mutation():
    x = torch.zeros(2, 2)
    assert ops.fill(x, torch.int32).dtype == torch.int32 and x.sum() == 4
"""

FAILING = {"mylib::strides", "mylib::fragile", "mylib::rare"}


@pytest.fixture(autouse=True)
def suite(tmp_path, monkeypatch):
    (tmp_path / "mylib.py").write_text(LIBRARY)
    (tmp_path / "test_mylib.py").write_text(SUITE)
    monkeypatch.chdir(tmp_path)


def run(*flags):
    command = [sys.executable, "-m", "pytest", "-p", "fauxtensor.pytest_plugin", *flags]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    return done.returncode, done.stdout + done.stderr


@pytest.mark.parametrize("workers", [[], ["-n", "2"]])
def test_one_flag_audits_what_the_tests_call(workers, tmp_path):
    status, output = run(
        "--faux-audit=mylib", "--junitxml=a.xml", "--faux-audit-json=a.json", *workers
    )
    assert status == 1, output
    assert "3 failed, 12 passed, 1 skipped" in output
    assert "no test called it: mylib::unused\n" in output
    assert "import mylib" in output
    assert "chatter" not in output
    assert output.index("mismatch in strides") < output.index("a crash")
    cases = ET.parse("a.xml").findall(".//testcase")
    assert len(cases) == 16
    failed = {case.get("name") for case in cases if case.find("failure") is not None}
    assert {"mylib::" + name for name in failed} == FAILING
    operators = json.loads((tmp_path / "a.json").read_text())["operators"]
    assert {entry["op"] for entry in operators if not entry["ok"]} == FAILING


def test_the_file_of_expected_failures_is_written_and_strict(tmp_path):
    known = tmp_path / "known.txt"
    kept = "# Ours.\nmylib::strides strides: see the tracker\nmylib::unused dtype: not called\n"
    known.write_text(kept + "mylib::right sizes: long gone\n")
    flags = ["--faux-audit=mylib", "--faux-audit-expected=known.txt"]
    status, output = run(*flags, "--faux-audit-update")
    assert (status, "3 xfailed" in output) == (0, True), output
    assert known.read_text().startswith(kept)
    added = re.findall(r"^(\S+ \w+) \(", known.read_text().removeprefix(kept), re.MULTILINE)
    assert added == ["mylib::fragile crash", "mylib::rare dtype"]

    known.write_text(known.read_text() + "mylib::composite sizes: long gone\n")
    status, output = run(*flags, "-k", "test_simple")
    assert (status, "1 failed" in output, "known.txt:6" in output) == (1, True, True), output


def test_each_call_is_compared_although_few_are_varied(tmp_path):
    (tmp_path / "test_once.py").write_text("""
import torch, mylib
mylib.define("odd", lambda x: x.new_zeros(1 + (len(x) == 777)), lambda x: x.new_empty(1))
def test_sizes():
    for size in (2, 777, 3, 4, 5):
        torch.ops.mylib.odd(torch.ones(size))
""")
    status, output = run("--faux-audit=mylib", "test_once.py")
    assert (status, "mylib::odd(float32[777])" in output) == (1, True), output


def test_pytests_status_for_no_tests_stands():
    assert run("--faux-audit=mylib", "-k", "nothing")[0] == pytest.ExitCode.NO_TESTS_COLLECTED


def test_a_typo_fails_the_run():
    status, output = run("--faux-audit=mylob", "--faux-audit-pin=boxen", "-k", "invalid")
    assert status == 1
    assert "no operator is in the namespace 'mylob'" in output
    assert "no operator has an argument 'boxen'" in output


def test_no_output_replaces_the_expected_failures(tmp_path):
    (tmp_path / "known.txt").write_text("# Ours.\n")
    flags = ["--faux-audit=mylib", "--faux-audit-expected=known.txt", "--junitxml=./known.txt"]
    status, output = run(*flags)
    assert (status, "would replace the input" in output) == (4, True)
    assert (tmp_path / "known.txt").read_text() == "# Ours.\n"


def test_the_copy_that_the_wheel_registers_loads_nothing_without_the_flag(tmp_path):
    from fauxtensor import pytest_plugin

    os.symlink(pytest_plugin.__file__, tmp_path / "_faux_pytest.py")
    (tmp_path / "test_off.py").write_text(
        "import sys\ndef test_off(): assert not {'torch', 'fauxtensor'} & {*sys.modules}"
    )
    command = [sys.executable, "-m", "pytest", "-p", "_faux_pytest", "test_off.py"]
    subprocess.run(command, check=True)
