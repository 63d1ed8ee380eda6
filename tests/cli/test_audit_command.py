import contextlib
import json
import os
import pathlib
import pty
import signal
import subprocess
import sys
import time
import xml.etree.ElementTree as ET

import pytest

UNRULY = "tests/cli/libunruly.so"
VERSION_1 = pathlib.Path("tests/cli/audit_v1.json")


def faux(*arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **variables):
    # Bazel's own variables are meant for this test, not for the command.
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("TEST_", "XML_"))}
    return subprocess.run(
        ["cli/faux", *arguments],
        env=environment | variables,
        stdout=stdout,
        stderr=stderr,
        errors="replace",
        check=False,
    )


def fields(text):
    return {
        entry["op"]: [f["field"] for f in entry["findings"]]
        for entry in json.loads(text)["operators"]
    }


def test_a_clean_library_with_guessed_examples():
    done = faux("audit", "examples/custom_op/libexample.so")
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.startswith("operators: 2 passed, 0 failed, 0 unchecked")


def test_the_sweep_outlives_crashes_and_hangs(tmp_path):
    done = faux(
        "audit", UNRULY, "--timeout=2", "--json", tmp_path / "a.json", f"--junit={tmp_path}/a.xml"
    )
    assert done.returncode == 1
    assert fields((tmp_path / "a.json").read_text()) == {
        "unruly::crashes": ["strides", "crash"],
        "unruly::fine": [],
        "unruly::hangs": ["hang"],
        "unruly::meta_refuses": ["error"],
        "unruly::refuses": [],
        "unruly::strides": ["strides"],
    }
    assert "died: Aborted\n  call: unruly::crashes(float32[0, 4])" in done.stdout
    assert "unruly::refuses: it has no example" in done.stdout
    suite = ET.parse(tmp_path / "a.xml").find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "skipped")] == ["6", "3", "1"]
    assert '<no> & "never"' in suite.find("testcase[@name='unruly::meta_refuses']/failure").text
    again = faux("report", tmp_path / "a.json")
    assert (again.returncode, again.stdout.splitlines()[-1]) == (1, done.stdout.splitlines()[-1])


@pytest.mark.parametrize(
    ("line", "op", "status", "message"),
    [
        ("unruly::strides strides: a known fault", "strides", 0, "0 new, 1 expected"),
        ("unruly::strides strides (fake, output 0): known", "strides", 0, "0 new, 1 expected"),
        ("unruly::strides strides (fake, output 1): other", "strides", 1, "2 new, 0 expected"),
        ("unruly::strides dtype: another one", "strides", 1, "2 new, 0 expected"),
        ("unruly::fine strides: it is gone", "fine", 1, "remove the line"),
        ("unruly::strides strides:", "strides", 2, "known.txt:2: expected 'OP FIELD: REASON'"),
        ("unruly::typo strides: why", "strides", 2, "not among the audited operators"),
    ],
)
def test_expected_failures_are_strict(tmp_path, line, op, status, message):
    (tmp_path / "known.txt").write_text(f"\ufeff# Known.\r\n{line}\r\n")
    done = faux("audit", UNRULY, f"--op={op}", f"--expected={tmp_path}/known.txt")
    assert done.returncode == status
    assert message in done.stdout + done.stderr


def test_expected_failures_can_be_written(tmp_path):
    flags = ["audit", UNRULY, "--op=crashes", f"--expected={tmp_path}/known.txt"]
    assert faux(*flags, "--update-expected").returncode == 0
    assert (tmp_path / "known.txt").read_text().splitlines() == [
        "unruly::crashes strides (fake, output 0): output 0: expected [1, 2], found [2, 1]",
        "unruly::crashes crash (sweep, call): call: expected returns or raises, "
        "found died: Aborted",
    ]
    assert "0 new, 2 expected" in faux(*flags).stdout


def test_wrong_answers_come_first_and_a_crash_has_a_reproducer():
    done = faux("audit", UNRULY, TESTBRIDGE_TEST_ONLY="-hangs")
    places = [done.stdout.rindex(text) for text in ("in strides of", "a crash", "in error of")]
    assert (places, done.stderr) == (sorted(places), "")
    crash = json.loads(faux("audit", UNRULY, "--op=crashes", "--json=-").stdout)["operators"][0]
    script = [sys.executable, "-c", crash["findings"][1]["python_reproducer"]]
    assert subprocess.run(script, check=False).returncode == -signal.SIGABRT


def test_a_warning_fails_only_if_strict():
    flags = ["audit", UNRULY, "--op=hangs", "--timeout=1"]
    assert [faux(*flags, *more).returncode for more in ([], ["--strict"])] == [0, 1]


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        ("unruly::fine", ["fine"]),
        ("fine,str*s", ["fine", "strides"]),
        ("refuses,-meta", ["refuses"]),
        ("SomeOtherTest.*", []),
    ],
)
def test_bazels_filter_chooses_operators(pattern, names):
    done = faux("audit", UNRULY, "--json=-", TESTBRIDGE_TEST_ONLY=pattern)
    assert [*fields(done.stdout)] == [f"unruly::{name}" for name in names]


def test_a_pin_spares_the_kernel():
    done = faux("audit", UNRULY, "--op=crashes", "--pin=unruly::crashes:x")
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("flag", ["--json", "--junit"])
@pytest.mark.parametrize("name", ["calls.txt", "known.txt", "lib.so", "link"])
def test_no_output_replaces_an_input(tmp_path, flag, name):
    for each in ("calls.txt", "known.txt", "lib.so"):
        (tmp_path / each).write_text("# Mine.")
    (tmp_path / "link").symlink_to("calls.txt")
    inputs = [f"--examples={tmp_path}/calls.txt", f"--expected={tmp_path}/known.txt"]
    done = faux("audit", *inputs, tmp_path / "lib.so", flag, tmp_path / name)
    assert (done.returncode, "would replace the input" in done.stderr) == (2, True)
    assert {path.read_text() for path in tmp_path.iterdir()} == {"# Mine."}


def test_users_text_stays_text(tmp_path):
    calls = tmp_path / "calls.txt"
    calls.write_bytes('gelu(float32[2], approximate="\uffff\x1b[2J\x9b'.encode() + b'\xff")\n')
    done = faux("audit", f"--examples={calls}", f"--junit={tmp_path}/a.xml")
    escaped = r"\uffff\x1b[2J\x9b\xff"
    assert escaped in done.stdout
    assert escaped in ET.parse(tmp_path / "a.xml").find(".//failure").text
    calls.write_text("\x1b[2J()")
    assert "\x1b" not in faux("audit", f"--examples={calls}").stderr


@pytest.mark.parametrize("flag", ["--json=-", "--json=/dev/full", "--junit=/dev/full"])
def test_a_full_device_is_an_error(flag):
    with open("/dev/full", "w") as full:
        assert faux("audit", UNRULY, "--op=fine", flag, stdout=full).returncode == 2


def test_in_python_it_sees_kernels_written_in_python(tmp_path):
    (tmp_path / "mine.py").write_text("""
import torch
library = torch.library.Library("mine", "DEF")
library.define("twice(Tensor x) -> Tensor")
library.impl("twice", lambda x: x + x, "CPU")
torch.library.register_fake("mine::twice", lambda x: x + x, lib=library)
torch.library.register_autograd("mine::twice", lambda _, g: g, lib=library)
""")
    command = [sys.executable, "-m", "fauxtensor", "audit", "--import=mine"]
    variables = {k: v for k, v in os.environ.items() if not k.startswith(("TEST", "XML_"))}
    done = subprocess.run(
        [*command, "--json=-"], cwd=tmp_path, env=variables, capture_output=True, check=False
    )
    assert fields(done.stdout) == {"mine::twice": ["gradient"]}, done.stderr
    assert b"import mine" in done.stdout


def has_child(parent):
    for path in pathlib.Path("/proc").glob("[0-9]*/status"):
        with contextlib.suppress(OSError):
            if f"PPid:\t{parent}\n" in path.read_text(errors="replace"):
                return True
    return False


def test_ctrl_c_ends_the_sweep_and_its_child_and_keeps_the_old_report(tmp_path):
    (tmp_path / "a.json").write_text("good")
    command = ["cli/faux", "audit", UNRULY, "--op=hangs", "--json", tmp_path / "a.json"]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # noqa: PLW1509
    ) as sweep:
        while not has_child(sweep.pid):
            assert sweep.poll() is None
            time.sleep(0.05)
        sweep.send_signal(signal.SIGINT)
        # The output ends only when the child, which shares it, has gone too.
        output, _ = sweep.communicate(timeout=30)
    assert (sweep.returncode, output) == (-signal.SIGINT, b"")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["good"]


def test_shards_deal_the_operators_out(tmp_path):
    (tmp_path / "calls.txt").write_text("sin(float32[2])\ncos(T[2])\n\n# Last.\ntan(float64[2])\n")
    arguments = ["audit", f"--examples={tmp_path}/calls.txt", "--json=-"]
    variables = {"TEST_TOTAL_SHARDS": "2", "TEST_SHARD_STATUS_FILE": str(tmp_path / "status")}
    shards = [fields(faux(*arguments, TEST_SHARD_INDEX=i, **variables).stdout) for i in "01"]
    assert shards == [{"aten::cos": [], "aten::tan": []}, {"aten::sin": []}]
    assert (tmp_path / "status").exists()


def test_libtorchs_meta_kernels_with_progress_on_a_terminal():
    terminal, other_end = pty.openpty()
    done = faux("audit", "--aten", "--op=aten::tanh_backward", "--json=-", stderr=other_end)
    assert b"[1/2] aten::tanh_backward" in os.read(terminal, 4096)
    assert all(entry["checked"] > 50 for entry in json.loads(done.stdout)["operators"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "there is no operator to audit"),
        (["missing.so"], "cannot load a library"),
        ([UNRULY, "--op=zebra"], "whose name contains zebra"),
        ([UNRULY, "--seed=-1"], "--seed: it takes a count"),
        ([UNRULY, "--subject=torch"], "must be faux, symbolic or meta, not 'torch'"),
        ([UNRULY, "--seed=true"], "--seed: it takes a count"),
        ([UNRULY, "--json=", "--fast"], "it needs a value"),
        ([UNRULY, "--json"], "--json: 1 required"),
        ([UNRULY, "--fast"], "not expected: --fast"),
        ([UNRULY, "--pin=y"], "no operator has an argument 'y' to pin"),
        ([UNRULY, "--namespace=zebra"], "no operator is in the namespace 'zebra'"),
        ([UNRULY, "--accepts-invalid=yes"], "yes not in {finding,note}"),
        ([UNRULY, "--update-expected"], "takes one --expected file"),
        ([UNRULY, "--json=a", "--junit=./a"], "both name a"),
        ([f"--examples={VERSION_1}"], "audit_v1.json:1: expected"),
    ],
)
def test_wrong_usage(arguments, message):
    done = faux("audit", *arguments)
    assert done.returncode == 2
    assert message in done.stderr


def test_a_report_of_version_1_opens_whole():
    done = faux("report", VERSION_1)
    assert done.returncode == 1
    (entry,) = json.loads(VERSION_1.read_text())["operators"]
    (finding,) = entry["findings"]
    for text in (
        finding["call"],
        finding["real"],
        finding["cpp_reproducer"],
        entry["skipped"][0]["reason"],
    ):
        assert text in done.stdout


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text.replace('"version": 1', '"version": 2'), "has format version 2"),
        (lambda text: text[:200], "is not a whole report"),
        (lambda text: text.replace('"checked"', '"other"'), "'checked' not found"),
        (lambda text: "[" * 100000, "nests too deeply"),
        (lambda text: "[]", "is not an audit's report"),
    ],
)
def test_a_damaged_report_is_named(tmp_path, change, message):
    (tmp_path / "a.json").write_text(change(VERSION_1.read_text()))
    done = faux("report", tmp_path / "a.json")
    assert done.returncode == 2
    assert message in done.stderr
