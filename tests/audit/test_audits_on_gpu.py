"""These need a GPU, and Triton."""

import ctypes
import os
import subprocess
import sys

import pytest
import torch

from fauxtensor import audit

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="it needs a GPU")

SCRIPT = """
import sys, torch, triton, fauxtensor
import triton.language as tl
from torch.library import triton_op, wrap_triton

@triton.jit
def kernel(x, out, count, far, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at + far, 2 * tl.load(x + at, mask=at < count), mask=at < count)

fault = sys.argv[1]

@triton_op("script::twice", mutates_args=())
def twice(x: torch.Tensor) -> torch.Tensor:
    torch._check(x.dtype in (torch.float32, torch.float64))
    x = x if fault == "layout" else x.contiguous()
    out = x.new_empty(x.shape)
    far = 1 << 44 if fault == "address" and x.dim() == 0 else 0
    wrap_triton(kernel)[(triton.cdiv(x.numel(), 64),)](x, out, x.numel(), far, BLOCK=64)
    return out

twice.register_autograd(lambda _, g: g if fault == "gradient" else twice(g))
x = torch.rand(3, 4, device="cuda")
report = fauxtensor.audit(twice, [x], subject=sys.argv[2])
print(report, file=sys.stderr)
assert report.checked > 100 and "this process" not in str(report)
assert torch.equal(twice(x), 2 * x)
print(*sorted({finding.field for finding in report.findings}))
"""


@pytest.mark.parametrize(
    ("fault", "subject", "fields"),
    [
        ("none", "faux", ""),
        ("none", "torch", ""),
        ("layout", "faux", "gradient values"),
        ("gradient", "faux", "gradient"),
        ("address", "faux", "crash"),
    ],
)
def test_a_triton_op_of_the_running_script(fault, subject, fields, tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    command = [sys.executable, tmp_path / "script.py", fault, subject]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True)
    assert done.stdout.strip() == fields


def test_a_crash_on_the_host_is_a_finding_and_an_assertion_is_not():
    @torch.library.custom_op("on_gpu::pick", mutates_args=(), device_types="cuda")
    def pick(x: torch.Tensor, index: torch.Tensor) -> torch.Tensor:
        if x.dtype == torch.int8:
            ctypes.string_at(0)
        return x.index_select(0, index + 3)

    pick.register_fake(lambda x, index: x.index_select(0, index))
    args = [torch.rand(5, 2, device="cuda"), torch.tensor([1, 0, 1], device="cuda")]
    report = audit(pick, args, pin="index")
    print(report)
    assert [(f.field, f.variations) for f in report.findings] == [("crash", ["int8"])]
    assert "the GPU would fail an assertion" in [skipped.reason for skipped in report.skipped]


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_a_function_after_this_process_has_used_the_gpu(device):
    class Twice(torch.autograd.Function):
        forward = staticmethod(lambda _, x: x * 2)
        backward = staticmethod(lambda _, g: g)

    torch.ones(2, device="cuda", requires_grad=True).sum().backward()
    report = audit(Twice, torch.rand(3, device=device))
    assert [f.field for f in report.findings] == ["gradient"], report
    report = audit("aten::sin", torch.rand(2, 3, device=device))
    print(report)
    assert report.ok and "failed" not in str(report)


def test_the_pytest_flag(tmp_path):
    (tmp_path / "test_mine.py").write_text("""
import torch
library = torch.library.Library("mine", "DEF")
for name, fake in [("right", torch.empty_like), ("wrong", lambda x: x.new_empty(x.shape))]:
    library.define(name + "(Tensor x) -> Tensor")
    library.impl(name, torch.clone, "CUDA")
    library.impl(name, fake, "Meta")
def test_both():
    x = torch.ones(2, 3, device="cuda")
    with torch.cuda.graph(torch.cuda.CUDAGraph()):
        torch.ops.mine.right(x)
    assert torch.ops.mine.wrong(torch.ops.mine.right(x)).sum() == 6
""")
    flags = ["-v", "-p", "fauxtensor.pytest_plugin", "--faux-audit=mine"]
    variables = {k: v for k, v in os.environ.items() if not k.startswith("PYTEST_")}
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *flags],
        cwd=tmp_path,
        env=variables,
        stdout=subprocess.PIPE,
        text=True,
        check=False,
    )
    print(done.stdout)
    assert "1 failed, 2 passed" in done.stdout
    assert "this process" not in done.stdout


DERIVING = """
import sys, torch, torchvision, triton, fauxtensor
import triton.language as tl

@triton.jit
def kernel(x, out, width, BLOCK: tl.constexpr):
    row, block = tl.program_id(0), tl.program_id(1)
    at = block * BLOCK + tl.arange(0, BLOCK)
    largest = tl.max(tl.load(x + row * width + at, mask=at < width, other=0))
    tl.store(out + row * tl.num_programs(1) + block, largest)

@torch.library.custom_op("script::block_maxima", mutates_args=())
def block_maxima(x: torch.Tensor) -> torch.Tensor:
    rows, width = x.shape
    out = x.new_empty(rows, triton.cdiv(width, 128), dtype=torch.float)
    kernel[out.shape](x.contiguous(), out, width, BLOCK=128)
    return out

torch.set_default_device("cuda")
kernels = (
    fauxtensor.derive(block_maxima, [[torch.rand(3, 300)]], seconds=15),
    fauxtensor.derive("torchvision::nms", [[torch.rand(9, 4), torch.rand(9), 0.5]], seconds=15),
)
print(*kernels, sep="\\n")
assert "new_dynamic_size" in kernels[1].python
exec(kernels[0].python)
x = torch.rand(5, 4097)
compiled = torch.compile(lambda x: block_maxima(x) + 1, fullgraph=True)
assert torch.equal(compiled(x), block_maxima(x) + 1)
"""


def test_kernels_in_cuda_and_in_triton_are_derived(tmp_path):
    (tmp_path / "script.py").write_text(DERIVING)
    subprocess.run([sys.executable, tmp_path / "script.py"], check=True)
