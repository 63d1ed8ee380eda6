import subprocess
import sys

import pytest
import torch

import fauxtensor
from benchmarks.planted_faults import CORRECT, FAULTY, VIEW, add, define, example, fake_add
from fauxtensor import audit


def causes(report):
    return {(finding.check, finding.field) for finding in report.findings}


@pytest.mark.parametrize("subject", ["faux", "meta", "torch"])
@pytest.mark.parametrize("name", CORRECT)
def test_a_correct_kernel_raises_no_alarm(name, subject):
    report = audit(CORRECT[name], example(), subject=subject)
    assert report.ok, report
    assert report.checked > 100


@pytest.mark.parametrize("subject", ["faux", "meta", "torch"])
@pytest.mark.parametrize(
    ("name", "cause", "phase"),
    [
        ("strides only for channels-last", ("fake", "strides"), "forward"),
        ("dtype only for bfloat16", ("fake", "dtype"), "forward"),
        ("shape only when empty", ("fake", "sizes"), "forward"),
        ("offset", ("fake", "offset"), "forward"),
        ("view against copy", ("fake", "aliasing"), "forward"),
        ("the wrong input aliased", ("fake", "aliasing"), "forward"),
        ("undeclared mutation", ("schema", "mutation"), "forward"),
        ("only in backward", ("fake", "dtype"), "backward"),
        ("shape only past one tile", ("fake", "sizes"), "forward"),
    ],
)
def test_each_planted_fault_is_found_and_reproduced(name, cause, phase, subject):
    report = audit(FAULTY[name], example(), subject=subject)
    finding = report.findings[0]
    assert ((finding.check, finding.field), finding.phase) == (cause, phase), report
    with pytest.raises(AssertionError):
        exec(finding.python_reproducer, {})


# These also fail to compile, for a cause of its own.
TWO_FAULTS = {"the wrong input aliased", "offset", "shape only when empty"}


@pytest.mark.parametrize("name", sorted(FAULTY.keys() - TWO_FAULTS))
def test_one_fault_is_one_error(name):
    report = audit(FAULTY[name], example())
    assert [f.severity for f in report.findings] == ["error"], report


def test_a_finding_is_shrunk():
    op = FAULTY["strides only for channels-last"]
    (finding,) = audit(op, [torch.rand(64, 30, 50)] * 2).findings
    assert finding.call.endswith("(float32[1, 2, 1, 2]{strides=[4, 1, 4, 2]}, float32[1, 2, 1, 2])")
    assert "4-dim, channels-last" in finding.variations
    assert finding.call in finding.cpp_reproducer


def transposing(x, y):
    out = fake_add(x, y)
    x.unsqueeze_(0)
    return out


@pytest.mark.parametrize(
    ("fake", "subject", "field"),
    [
        (lambda x, y: torch.stack([fake_add(x, y)] * 2)[0], "output 0", "storage_bytes"),
        (transposing, "input x", "sizes"),
        (lambda x, y: None, "output 0", "kind"),
        (lambda x, y: 1 / 0, "call", "error"),
    ],
)
def test_more_faults_of_a_fake_kernel(fake, subject, field):
    report = audit(define(add, fake), example())
    assert (subject, field) in {(f.subject, f.field) for f in report.findings}, report


def test_a_missing_fake_kernel_is_a_finding():
    @torch.library.custom_op("audit::bare", mutates_args=())
    def bare(x: torch.Tensor) -> torch.Tensor:
        return x.clone()

    assert causes(audit(bare, torch.ones(3))) == {("fake", "kernel")}


@pytest.mark.parametrize("subject", ["faux", "torch"])
@pytest.mark.parametrize(
    ("sizes", "dtype", "expected"),
    [
        (lambda n, x: [n, x.dim()], torch.long, set()),
        (lambda n, x: [n, x.dim() + 1], torch.long, {("fake", "sizes")}),
        (lambda n, x: [n], torch.long, {("fake", "sizes")}),
        (lambda n, x: [n, x.dim()], torch.int, {("fake", "dtype")}),
    ],
)
def test_all_but_a_dynamic_size_is_checked(sizes, dtype, expected, subject):
    def fake(x, _):
        return x.new_empty(sizes(torch.library.get_ctx().new_dynamic_size(), x), dtype=dtype)

    report = audit(define(lambda x, _: x.nonzero().contiguous(), fake), example(), subject=subject)
    assert causes(report) == expected, report


def test_an_unimplemented_dtype_is_a_note():
    report = audit(define(lambda x, y: add(x, y).erf_(), fake_add), example())
    assert report.ok, report
    assert any("does not implement complex64, complex128, int64" in n.text for n in report.notes)


def test_an_error_that_needs_values_is_no_finding():
    def gather(x, index):
        return x.index_select(0, index)

    report = audit(define(gather, gather), [torch.rand(5, 3), torch.tensor([4, 0])])
    assert report.ok, report


def test_it_is_seeded_and_leaves_no_trace():
    op = define(
        lambda x, y: x.copy_(torch.rand(x.shape)),
        lambda x, y: x,
        "(Tensor(a!) x, Tensor y) -> Tensor(a!)",
    )
    x, y = torch.rand(3, 4).t(), torch.rand(3, requires_grad=True)
    before, state = x.clone(), torch.get_rng_state()
    first, second = (str(audit(op, [x, y], seed=5)) for _ in range(2))
    assert first == second
    assert torch.equal(x, before)
    assert (x.stride(), x._version, y.grad) == ((1, 4), 0, None)
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize(
    ("op", "args", "kwargs"),
    [
        (torch.ops.aten.add, [torch.rand(2, 3), torch.rand(3)], {"alpha": 2}),
        ("aten::mul.Tensor", [torch.rand(2, 3), 2.0], None),
        (torch.ops.aten.addmm.default, [torch.rand(4), torch.rand(2, 3), torch.rand(3, 4)], None),
        (torch.ops.aten.cat.default, [[torch.rand(2, 3), torch.rand(1, 3)]], None),
        (torch.ops.aten.conv2d.default, [torch.rand(2, 3, 5, 5), torch.rand(4, 3, 2, 2)], None),
        (torch.ops.aten.layer_norm.default, [torch.rand(2, 3), [3], torch.rand(3)], None),
        (torch.ops.aten.embedding.default, [torch.rand(5, 3), torch.tensor([[4, 1]])], None),
        (torch.ops.aten.sum.dim_IntList, [torch.rand(2, 3), [1]], None),
        (torch.ops.aten.max.dim, [torch.rand(2, 3), 1], None),
        (torch.ops.aten.relu_.default, [torch.randn(2, 3)], None),
        (torch.ops.aten.transpose.int, [torch.rand(2, 3), 0, 1], None),
        (torch.ops.aten.nonzero.default, [torch.rand(2, 3)], None),
        (torch.ops.aten.native_dropout.default, [torch.rand(2, 3), 0.5, True], None),
    ],
)
def test_our_own_rules_pass(op, args, kwargs):
    report = audit(op, args, kwargs)
    assert report.ok, report


def test_pytorchs_mode_may_switch_dispatch_off_inside_an_audit():
    report = audit("aten::nonzero", [torch.ones(2)], subject="torch", isolation="none")
    assert report.ok, report


def test_a_reproducer_for_pytorch_runs_without_faux():
    report = audit(torch.ops.aten.copysign.Tensor, [torch.rand(3, 7)] * 2, subject="torch")
    code = next(f for f in report.findings if f.field == "strides").python_reproducer
    assert "faux" not in code
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert "AssertionError: ((" in done.stderr


def test_a_reproducer_does_not_import_the_running_script(tmp_path):
    script = tmp_path / "script.py"
    script.write_text("""
import torch, fauxtensor
library = torch.library.Library("in_script", "DEF")
library.define("copy(Tensor x) -> Tensor")
library.impl("copy", torch.clone, "CPU")
library.impl("copy", torch.Tensor.double, "Meta")
report = fauxtensor.audit("in_script::copy", [torch.ones(2)], vary=False)
print(report.findings[0].python_reproducer)
""")
    code = subprocess.check_output([sys.executable, script], text=True)
    modules = {line.split()[1].split(".")[0] for line in code.splitlines() if "import" in line}
    assert modules == {"torch"}


@pytest.mark.parametrize("subject", ["faux", "meta", "torch"])
def test_crossref_takes_the_same_subjects(subject):
    right, wrong = CORRECT["functional"], FAULTY["view against copy"]
    with fauxtensor.CrossRefMode(subject=subject, keep_going=True) as mode:
        wrong(right(*example()), torch.ones(2, 3, 4, 5))
    assert [(f.op, f.field) for f in mode.report.findings] == [(wrong.name(), "aliasing")]


def test_bad_input_is_named():
    op = CORRECT["functional"]
    with pytest.raises(ValueError, match=r"refuses the example.*one shape"):
        audit(op, [torch.ones(2), torch.ones(3)])
    with pytest.raises(RuntimeError, match="missing value for argument 'y'"):
        audit(op, [torch.ones(2)])
    with pytest.raises(ValueError, match="meta tensors"):
        audit(op, [torch.ones(2, device="meta")] * 2)
    with pytest.raises(ValueError, match="subject must be"):
        audit(op, example(), subject="real")
    with pytest.raises(ValueError, match="no operator named 'nowhere::nothing'"):
        audit("nowhere::nothing", [])
    with pytest.raises(TypeError, match="expected an operator"):
        audit(torch.add, example())


def test_an_interrupt_ends_the_audit():
    def interrupted(x, y):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        audit(define(lambda x, _: x[...], interrupted, VIEW), example())
    assert not fauxtensor.is_fake(torch.ones(1))
