import ctypes
import faulthandler
import os
import signal
import subprocess
import sys
import time

import pytest
import torch

import fauxtensor
from benchmarks.planted_faults import add, define, example, fake_add, library
from fauxtensor import audit


def failing(condition, fail, kernel=add):
    def run(x, y):
        if condition(x):
            fail()
        return kernel(x, y)

    return run


def segfault():
    ctypes.string_at(0)


def is_scalar(x):
    return x.dim() == 0


@pytest.mark.parametrize(
    ("fail", "field", "ending"),
    [
        (segfault, "crash", "died: Segmentation fault"),
        (os.abort, "crash", "died: Aborted"),
        (lambda: os.kill(os.getpid(), signal.SIGKILL), "crash", "died: Killed"),
        (lambda: os._exit(0), "crash", "exited with status 0"),
        (sys.exit, "crash", "exited with status 1"),
        (lambda: time.sleep(1000), "hang", "was still running after 2 s"),
    ],
)
def test_a_death_is_a_finding_and_the_audit_goes_on(fail, field, ending):
    def both_scalars(x, y):
        return failing(lambda _: x.dim() == y.dim() == 0, fail)(x, y)

    op = define(both_scalars, lambda x, y: fake_add(x, y).contiguous())
    wrong, death = audit(op, example(), timeout=2 if field == "hang" else 60).findings
    assert (wrong.field, death.field, death.fake) == ("strides", field, ending)
    assert (death.variations, death.call) == (["0-dim"], f"{op.name()}(float32[], float32[])")


def test_a_crash_has_its_values_and_reproduces():
    op = define(failing(lambda x: (x.real == -1.5).any(), segfault), fake_add)
    (crash,) = audit(op, example()).findings
    assert "all values -1.5" in crash.variations
    assert "values=[-1.5]" in crash.cpp_reproducer
    if (child := os.fork()) == 0:
        faulthandler.disable()
        exec(crash.python_reproducer, {})
        os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGSEGV


def test_a_crash_in_the_fake_kernel_or_the_backward_pass_says_so():
    (crash,) = audit(define(add, failing(is_scalar, segfault, fake_add)), example()).findings
    assert crash.variations[0] == "0-dim, in the fake check"
    op = define(add, fake_add)
    backward = failing(lambda g: g.numel() == 0, segfault, lambda g, _: (g, g))
    torch.library.register_autograd(op, lambda _, g: backward(g, g), lib=library)
    (crash,) = audit(op, example()).findings
    assert (crash.field, crash.phase) == ("crash", "backward")


def test_a_fatal_example_is_one_finding():
    report = audit(define(lambda x, y: segfault(), fake_add), example())
    assert [(f.field, f.count) for f in report.findings] == [("crash", 1)]
    assert "nothing is varied" in report.skipped[0].reason


def test_a_late_crash_is_not_laid_at_an_innocent_call():
    damage = []

    def kernel(x, y):
        if damage and x.dim() == 0:
            segfault()
        if x.dtype == torch.half:
            damage.append(True)
        return add(x, y)

    (crash,) = audit(define(kernel, fake_add), example()).findings
    assert "may have damaged memory" in crash.variations[0]
    with pytest.raises(AssertionError, match="Segmentation fault"):
        exec(crash.python_reproducer, {})


def test_what_is_left_after_repeated_hangs_is_counted():
    op = define(failing(lambda x: x.numel() == 0, lambda: time.sleep(1000)), fake_add)
    report = audit(op, example(), timeout=1)
    assert [f.field for f in report.findings] == ["hang"]
    assert report.checked > 20
    assert any("repeated" in s.reason and s.count > 20 for s in report.skipped)


@pytest.mark.parametrize("shown", [False, True])
def test_a_kernels_output_shows_only_if_asked_for(shown, capfd):
    def chatter():
        print("from Python")
        os.write(2, b"from C\n")

    op = define(failing(lambda _: True, chatter), fake_add)
    assert audit(op, example(), vary=False, show_output=shown).ok
    out, err = capfd.readouterr()
    assert (out, set(err.splitlines())) == ("", {"from Python", "from C"} if shown else set())


@pytest.mark.parametrize(("isolation", "here"), [("auto", False), ("none", True)])
def test_isolation_can_be_turned_off(isolation, here):
    calls = []
    op = define(failing(lambda _: True, lambda: calls.append(1)), fake_add)
    assert audit(op, example(), vary=False, isolation=isolation).ok
    assert bool(calls) == here


def test_it_works_after_threads_and_fake_cuda():
    torch.set_num_threads(2)
    torch.rand(1 << 20).sum()
    with fauxtensor.FakeMode():
        torch.ones(2, device="cuda", requires_grad=True).sum().backward()
    report = audit("aten::sin", torch.rand(1 << 17), vary=False, timeout=30)
    assert report.ok, report
    assert not any("backward" in skipped.reason for skipped in report.skipped)


def test_ctrl_c_ends_the_audit_and_its_child():
    script = """
import os, time, torch, fauxtensor
from benchmarks.planted_faults import define, example, fake_add
def kernel(x, y):
    os.kill(os.getppid(), 2)
    time.sleep(1000)
try:
    fauxtensor.audit(define(kernel, fake_add), example(), show_output=True)
except KeyboardInterrupt:
    print("interrupted")
"""
    done = subprocess.run(
        [sys.executable, "-c", script],
        capture_output=True,
        text=True,
        check=True,
        timeout=120,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert done.stdout == "interrupted\n"
