import gzip
import pathlib
import subprocess

import pytest
import torch

from fauxtensor import CrossRefMode

VERSION_1 = pathlib.Path("tests/crossref/testdata/trace_v1.txt")


def faux(*arguments):
    done = subprocess.run(["cli/faux", *arguments], capture_output=True, text=True, check=False)
    return done.returncode, done.stdout + done.stderr


def replay(tmp_path, content, *flags):
    path = tmp_path / "trace"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return faux("replay", *flags, path)


@pytest.mark.parametrize("name", ["step.txt", "step.gz"])
def test_a_recorded_step_replays_clean(tmp_path, name):
    layer = torch.nn.TransformerEncoderLayer(8, 2, 16)
    with CrossRefMode(record=True) as mode:
        layer(torch.randn(3, 2, 8)).sum().backward()
    mode.save_trace(tmp_path / name)
    status, output = faux("replay", "--exact", "--strict", tmp_path / name)
    assert status == 0, output
    assert int(output.split()[0]) > 40
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_saving_needs_a_recording_and_a_place(tmp_path):
    with CrossRefMode() as silent, CrossRefMode(record=True) as recording:
        torch.ones(2)
    with pytest.raises(RuntimeError, match="set record"):
        silent.save_trace(tmp_path / "trace")
    with pytest.raises(RuntimeError, match=r"cannot write .*No such file"):
        recording.save_trace(tmp_path / "missing" / "trace")


def test_format_version_1_opens_whole():
    assert faux("replay", "--exact", VERSION_1) == (
        0,
        "6 calls checked, 0 mismatches, 0 unchecked\n",
    )


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", " \n\n"),
        lambda text: text.rstrip(),
        lambda text: text.encode("utf-16"),
    ],
)
def test_an_editors_changes_do_not_matter_or_are_named(tmp_path, resave):
    content = resave(VERSION_1.read_text())
    status, output = replay(tmp_path, content)
    if isinstance(content, str):
        assert (status, output) == (0, "6 calls checked, 0 mismatches, 0 unchecked\n")
    else:
        assert status == 2
        assert "is binary or UTF-16" in output


def test_a_different_outcome_is_a_finding(tmp_path):
    text = VERSION_1.read_text().replace("float32[3, 2]{strides=[1, 3]}", "float32[3, 2]")
    status, output = replay(tmp_path, text)
    assert status == 1
    assert "aten::t (forward): mismatch in strides of output 0" in output
    assert replay(tmp_path, text, "--op=mm")[0] == 0


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: "", "is not a trace"),
        (lambda text: text.replace("faux-trace 1", "faux-trace 2"), "format version 2"),
        (lambda text: text[: text.index("aten::t(")], "cut short"),
        (lambda text: gzip.compress(text.encode())[:-20], "unexpected end of file"),
        (lambda text: text.replace("aten::t(", "aten::tee("), "no operator named 'aten::tee'"),
        (lambda text: text.replace("float32[2, 3]", "float32[2, -3]"), "not negative"),
        (lambda text: text.replace("\tin 0 -1", "\tin 9 -1"), "does not have"),
        (lambda text: text[: text.rindex("\tout")] + "\n", ":7: the line has 2 of the 3"),
        (lambda text: text[: text.rindex("\tout 0 -1")], ":7: the line has 0 of the 1"),
        (lambda text: text[: text.rindex("{")], ":7: the line has no end"),
    ],
)
def test_a_damaged_trace_is_refused_by_cause(tmp_path, damage, cause):
    status, output = replay(tmp_path, damage(VERSION_1.read_text()))
    assert status == 2
    assert cause in output


@pytest.mark.parametrize("words", [[], ["replay"], ["replay", "--fast", "x"], ["ops", "a", "b"]])
def test_wrong_usage_exits_with_2(words):
    assert faux(*words)[0] == 2


def test_ops_lists_each_status():
    listed = dict(line.split(maxsplit=1) for line in faux("ops")[1].splitlines() if "::" in line)
    assert listed["aten::mm"] == "rule"
    assert listed["aten::sin.out"] == "derived"
    assert listed["aten::linear"] == "composite"
    assert listed["aten::nonzero"] == "data-dependent"
    assert listed["aten::bilinear"] == "composite fixes-sizes"
    assert "aten::bilinear " in faux("ops", "fixes-sizes")[1]
    assert listed["aten::miopen_rnn"] == "unsupported"
