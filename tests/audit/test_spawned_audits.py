"""Audits in a new process, which is how those on a GPU run."""

import ctypes
import re
import subprocess
import sys

import pytest
import torch

from benchmarks.planted_faults import FAULTY, add, define, example, fake_add
from fauxtensor import audit


def fields(op, args, **options):
    return [f.field for f in audit(op, args, isolation="spawn", **options).findings]


def test_an_imported_operator_gives_the_same_report():
    op, x = FAULTY["only in backward"], torch.rand(3, 8)
    args = [x[:, :4], x[:, 4:]]
    # Only a fork derives a fix.
    forked = re.sub(r"\n  A derived fake kernel:(\n( .*)?)*(?=\n)", "", str(audit(op, args)))
    assert str(audit(op, args, isolation="spawn")) == forked


def test_a_local_operator_goes_by_value_each_time():
    def scale(factor):
        @torch.library.custom_op("spawned::scale", mutates_args=())
        def op(x: torch.Tensor) -> torch.Tensor:
            if factor == 3 and x.dtype == torch.int8:
                ctypes.string_at(0)
            return x * 2

        op.register_fake(lambda x: x * 2)
        op.register_autograd(lambda _, g: torch.ops.aten.mul.Tensor(g, factor))
        return op

    assert fields(scale(2), [torch.rand(3)], reference=lambda x: x + x) == []
    assert fields(scale(3), [torch.rand(3)]) == ["gradient", "crash"]


def test_a_local_function():
    class Twice(torch.autograd.Function):
        forward = staticmethod(lambda _, x: x * 2)
        backward = staticmethod(lambda _, g: g)

    assert fields(Twice, [torch.rand(3)]) == ["gradient"]


def test_what_a_new_process_cannot_define_is_named():
    with pytest.raises(RuntimeError, match="a new process does not define planted::op"):
        fields(define(add, fake_add), example())


def test_a_script_runs_again_for_the_kernels_that_it_registers(tmp_path):
    (tmp_path / "script.py").write_text("""
import torch, fauxtensor
library = torch.library.Library("script", "DEF")
for name, fake in [("right", torch.empty_like), ("wrong", lambda x: x.new_empty(x.shape))]:
    library.define(name + "(Tensor x) -> Tensor")
    library.impl(name, torch.clone, "CPU")
    library.impl(name, fake, "Meta")
    report = fauxtensor.audit("script::" + name, torch.rand(2, 3), isolation="spawn")
    print(report.checked > 50, *(finding.field for finding in report.findings))
""")
    command = [sys.executable, tmp_path / "script.py"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.stdout == "True\nTrue strides\n", done.stderr
