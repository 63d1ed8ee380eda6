import copy
import json
import pickle
import subprocess
import xml.etree.ElementTree as ET

import pytest
import torch

from benchmarks.planted_faults import FAULTY, add, define, example, fake_add, library
from fauxtensor import audit


def picky_add(x, y):
    if x.dim() < 2:
        raise ValueError("too few dimensions")
    if x.numel() == 0:
        raise ValueError("it is empty")
    return add(x, y)


def lax(x, _y):
    return torch.empty_like(x, dtype=torch.float32 if x.dtype == torch.half else None)


def test_wrong_answers_come_first_and_laxness_is_one_finding():
    op = define(picky_add, lax)
    wrong, accepts = audit(op, example()).findings
    assert (wrong.field, accepts.fake, accepts.severity) == ("dtype", "returned", "warning")
    assert accepts.count > 10
    assert "accepts what the real kernel rejects" in str(accepts)
    report = audit(op, example(), accepts_invalid="note")
    assert [f.field for f in report.findings] == ["dtype"]
    assert any("accepts calls that the real one rejects" in note.text for note in report.notes)


def test_a_shrunk_call_is_still_valid():
    library.define("fussy(Tensor x, Tensor y) -> Tensor")
    library.impl("fussy", picky_add, "CPU")
    library.impl("fussy", lambda x, y: picky_add(x, y).double(), "Meta")
    finding = audit("planted::fussy", example()).findings[0]
    assert finding.call == "planted::fussy(float32[2, 2, 4, 2], float32[2, 2, 4, 2])"


def test_a_report_pickles_and_writes_what_the_command_reads(tmp_path):
    report = audit(FAULTY["offset"], example())
    again = pickle.loads(pickle.dumps(report))
    assert (str(again), again.op, again.to_json()) == (str(report), report.op, report.to_json())
    for part in (report.findings, report.notes, report.skipped):
        assert str(copy.deepcopy(part)) == str(part)
    (tmp_path / "a.json").write_text(report.to_json())
    done = subprocess.run(
        ["cli/faux", "report", tmp_path / "a.json"], capture_output=True, text=True, check=False
    )
    assert (done.returncode, str(report.findings[0]) in done.stdout) == (1, True)
    case = ET.fromstring(report.to_junit()).find("testsuite/testcase")
    assert case.get("name") == report.op == FAULTY["offset"].name()
    assert case.find("failure").get("message") == "offset of output 0"


def test_a_message_cannot_steer_a_terminal_or_break_a_file():
    def fake(x, y):
        raise ValueError("\x1b[2J\x9b\r\0\uffff é]]>")

    report = audit(define(add, fake), example(), vary=False)
    for text in (str(report), ET.fromstring(report.to_junit()).find(".//failure").text):
        assert r"\x1b[2J\x9b\x0d\x00\uffff é]]>" in text
    assert report.to_json().isascii()
    assert "\x1b[2J" in json.loads(report.to_json())["operators"][0]["findings"][0]["fake"]


def test_a_string_argument_stays_one_in_the_reproducer():
    text = 'a"\\\n\x1b'
    schema = "(Tensor x, str y) -> Tensor"
    op = define(lambda x, y: x.double() if y == text else x + 1, lambda x, _: x + 1, schema)
    finding = audit(op, [torch.rand(3), text]).findings[0]
    with pytest.raises(AssertionError, match="float64"):
        exec(finding.python_reproducer, {})


@pytest.mark.parametrize("subject", ["faux", "meta", "torch"])
@pytest.mark.parametrize("words", ["a meta tensor", "data-dependent", "no fake impl"])
def test_words_in_a_message_excuse_no_kernel(words, subject):
    def broken(x, y):
        raise RuntimeError(f"a bug, near {words}")

    name = f"worded_{subject}_{words[:1]}"
    library.define(f"{name}(Tensor x, Tensor y) -> Tensor")
    library.impl(name, add, "CPU")
    library.impl(name, broken, "Meta")
    for op in (f"planted::{name}", define(add, broken)):
        (finding,) = audit(op, example(), subject=subject, vary=False).findings
        assert "a bug" in finding.fake


def test_a_meta_kernel_with_a_dynamic_size_is_compared():
    library.define("reads(Tensor x) -> Tensor")
    for key in ("CPU", "Meta"):
        library.impl("reads", lambda x: x.nonzero(), key)
    report = audit("planted::reads", torch.ones(3), subject="meta", vary=False, contracts=False)
    assert report.ok, report
    assert "depends on values" not in [skipped.reason for skipped in report.skipped]


def test_words_excuse_no_backward_pass():
    def backward(_ctx, _g):
        raise RuntimeError("a bug: this branch is not implemented")

    op = define(add, fake_add)
    torch.library.register_autograd(op, backward, lib=library)
    assert [f.check for f in audit(op, example()).findings] == ["backward"]


@pytest.mark.parametrize(
    ("option", "varies"), [("pin", set()), ("pin_values", {"strides", "dtype"})]
)
def test_a_pinned_argument_stays(option, varies):
    boxes, seen = torch.tensor([[0.0, 1, 2], [1, 4, 3]]), []

    def kernel(x, y):
        seen.append((x.shape, y.clone(), y.stride()))
        return x.clone()

    op = define(kernel, lambda x, _: torch.empty_like(x, dtype=torch.float32))
    report = audit(op, [torch.rand(2, 3), boxes], isolation="none", **{option: "y"})
    assert all(torch.equal(y.float(), boxes) for _, y, _ in seen)
    assert len({shape for shape, _, _ in seen}) > 5
    changes = {"strides" for *_, strides in seen if strides != (3, 1)}
    assert changes | {"dtype" for _, y, _ in seen if y.dtype != boxes.dtype} == varies
    assert f'.{option} = {{"y"}}' in report.findings[0].cpp_reproducer


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"pin": ["z"]}, ValueError, "no argument 'z' to pin"),
        ({"timeout": 0}, ValueError, "timeout must be above 0"),
        ({"accepts_invalid": "yes"}, ValueError, "accepts_invalid must be one of"),
        ({"isolation": "thread"}, ValueError, "isolation must be one of"),
        ({"reference": 3}, TypeError, "reference must be a function"),
    ],
)
def test_a_bad_option_is_named(options, error, message):
    with pytest.raises(error, match=message):
        audit(define(add, fake_add), example(), **options)
