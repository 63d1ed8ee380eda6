"""Fake CUDA from Python, with no driver or beside a real GPU."""

import concurrent.futures
import os
import subprocess
import sys
import textwrap

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.checkpoint import checkpoint

from fauxtensor import CrossRefMode, DeviceProfile, FakeMode, is_fake

HAS_GPU = torch.cuda.is_available()
needs_gpu = pytest.mark.skipif(not HAS_GPU, reason="needs a GPU")


class OperatorLog(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.names = []

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        self.names.append(op.overloadpacket.__name__)
        return op(*args, **(kwargs or {}))


def operators(function, *args):
    with OperatorLog() as log:
        function(*args)
    return log.names


def leaf(*size, dtype=torch.float32, device="cuda"):
    return torch.empty(size, dtype=dtype, device=device, requires_grad=True)


def attention_backend(dtype=torch.half, width=64, **options):
    x = leaf(2, 4, 16, width, dtype=dtype)
    names = operators(lambda: F.scaled_dot_product_attention(x, x, x, **options))
    fused = [name for name in names if name.endswith("_attention")]
    return fused[0].split("_")[-2] if fused else "math"


def run_in_new_process(script):
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-c", "import torch, fauxtensor\n" + textwrap.dedent(script)]
    subprocess.run(command, check=True, env=environment)


def test_every_way_to_a_device():
    with FakeMode():
        torch.manual_seed(0)
        assert torch.ones(2, device="cuda:3").device == torch.device("cuda:3")
        assert torch.ones(2).to("cuda").device == torch.device("cuda:0")
        assert torch.ones(2).cuda(5)[0].get_device() == 5
        assert is_fake(torch.tensor([1, 2], device="cuda"))
        assert torch.rand(2, device="cuda", generator=torch.Generator("cuda")).is_cuda
        assert nn.Linear(2, 2).cuda().weight.is_cuda
        with torch.device("cuda"):
            assert nn.Linear(2, 2).weight.is_cuda
        with torch.cuda.device(2):
            assert torch.ones(2, device="cuda").get_device() == 2
            assert torch.tensor([1], device="cuda").get_device() == 2
        assert torch.cuda.current_device() == 0


@pytest.mark.parametrize("dtype", [torch.half, torch.bfloat16])
def test_autocast(dtype):
    with FakeMode():
        layer = nn.Linear(8, 4, device="cuda:1")
        with torch.autocast("cuda", dtype):
            output = layer(leaf(2, 8, device="cuda:1"))
            assert (output.dtype, output.softmax(0).dtype) == (dtype, torch.float32)
        output.sum().backward()
        assert layer.weight.grad.dtype == torch.float32


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("SGD", {"momentum": 0.9}),
        ("Adam", {"foreach": False}),
        ("AdamW", {}),
        ("AdamW", {"fused": True}),
        ("Adagrad", {}),
        ("Adamax", {}),
        ("NAdam", {}),
        ("RAdam", {}),
        ("RMSprop", {}),
    ],
)
def test_optimizers(name, options):
    with FakeMode():
        layer = nn.Linear(8, 4, device="cuda")
        optimizer = getattr(torch.optim, name)(layer.parameters(), lr=0.1, **options)
        for _ in range(2):
            optimizer.zero_grad()
            layer(leaf(2, 8)).sum().backward()
            nn.utils.clip_grad_norm_(layer.parameters(), 1.0)
            optimizer.step()
        state = optimizer.state[layer.weight].values()
        assert any(tensor.is_cuda and tensor.shape == (4, 8) for tensor in state)


def test_double_backward_across_devices():
    with FakeMode():
        x = leaf(3, device="cuda:3")
        (slope,) = torch.autograd.grad((x * x).to("cuda:9").cpu().sum(), x, create_graph=True)
        slope.sum().backward()
        assert x.grad.device == x.device


def test_a_backward_step_runs_on_its_own_device():
    seen = []
    with FakeMode():
        y = leaf(3, device="cuda:3") * 2
        y.register_hook(lambda _: seen.append(torch.empty(1, device="cuda").get_device()))
        (y.to("cuda:0").sum() + y.to("cuda:1").sum().cuda(0)).backward()
        assert (seen, torch.cuda.current_device()) == ([3], 0)


@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpoint(reentrant):
    with FakeMode():
        x = leaf(3)
        checkpoint(F.dropout, x, use_reentrant=reentrant).sum().backward()
        assert x.grad.is_cuda


def test_backward_after_the_mode():
    with FakeMode():
        x = leaf(3)
    (x * x).sum().backward()
    assert is_fake(x.grad)


@pytest.mark.parametrize(
    ("profile", "options", "backend"),
    [
        ("hopper", {}, "cudnn"),
        ("hopper", {"width": 20}, "flash"),
        ("hopper", {"width": 320}, "efficient"),
        ("hopper", {"dtype": torch.float32}, "efficient"),
        ("hopper", {"dtype": torch.float64}, "math"),
        ("blackwell", {"width": 256}, "cudnn" if torch.__version__ >= "2.14" else "flash"),
        ("ampere", {}, "flash"),
        ("ada", {"width": 200}, "efficient"),
        ("turing", {"dtype": torch.bfloat16}, "math"),
        (DeviceProfile(cudnn_version=91002), {}, "flash"),
    ],
)
def test_attention_follows_the_profile(profile, options, backend):
    with FakeMode(cuda=profile):
        assert attention_backend(**options) == backend


def test_attention_follows_sdpa_kernel():
    either = [SDPBackend.EFFICIENT_ATTENTION, SDPBackend.FLASH_ATTENTION]
    with FakeMode():
        with sdpa_kernel(either):
            assert attention_backend() == "flash"
        with sdpa_kernel(either, set_priority=True):
            assert attention_backend() == "efficient"
        with sdpa_kernel(SDPBackend.FLASH_ATTENTION), pytest.raises(RuntimeError, match="no enab"):
            attention_backend(torch.float32)
        assert attention_backend() == "cudnn"


def test_the_cudnn_switch():
    with FakeMode(), torch.device("cuda"):
        norm, gru, x = nn.BatchNorm1d(4), nn.GRU(8, 2), leaf(2, 4, 8)
        assert "cudnn_batch_norm" in operators(norm, x)
        assert "_cudnn_rnn" in operators(gru, x)
        with torch.backends.cudnn.flags(enabled=False):
            assert "native_batch_norm" in operators(norm, x)
            assert "_thnn_fused_gru_cell" in operators(gru, x)


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU, nn.RNN])
def test_rnns(kind):
    with FakeMode():
        rnn = kind(8, 4, num_layers=2, dropout=0.5, bidirectional=True).cuda()
        assert torch._C._is_alias_of(rnn.weight_ih_l0, rnn.bias_hh_l1)
        rnn(leaf(5, 2, 8))[0].sum().backward()
        assert rnn.weight_ih_l1.grad.shape == rnn.weight_ih_l1.shape
        with torch.autocast("cuda", torch.bfloat16):
            assert rnn(leaf(5, 2, 8))[0].dtype == torch.half
        with torch.inference_mode():
            assert rnn(leaf(5, 2, 8))[0].shape == (5, 2, 8)


def test_profiles():
    assert DeviceProfile().capability == 90
    with FakeMode(cuda="sm_86"):
        assert torch.cuda.get_device_capability() == (8, 6)
    with pytest.raises(ValueError, match="unknown device profile 'pentium'"):
        FakeMode(cuda="pentium")
    with pytest.raises(RuntimeError, match="cannot read a device profile"):
        DeviceProfile.from_device(1000)


def test_torch_dispatch_sees_the_gpu():
    class Asks(TorchDispatchMode):
        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            seen.append(torch.cuda.get_device_capability())
            return func(*args, **(kwargs or {}))

    seen = []
    with FakeMode(cuda="turing"), Asks():
        torch.empty(2)
    assert seen == [(7, 5)]


def test_only_the_thread_in_the_mode_sees_a_gpu():
    with FakeMode(), concurrent.futures.ThreadPoolExecutor() as pool:
        assert torch.cuda.is_available()
        assert leaf(1).is_cuda
        assert pool.submit(torch.cuda.is_available).result() == HAS_GPU
    assert torch.cuda.is_available() == HAS_GPU
    if not HAS_GPU:
        with pytest.raises((RuntimeError, AssertionError), match=r"NVIDIA|CUDA"):
            leaf(1)


def test_takes_turns_with_pytorchs_fake_mode():
    run_in_new_process("""
        for _ in range(2):
            with fauxtensor.FakeMode():
                torch.ones(1, device="cuda:3", requires_grad=True).sum().backward()
            with torch._subclasses.FakeTensorMode():
                assert torch.ones(1, device="cuda").is_cuda
    """)


@needs_gpu
def test_leaves_the_real_gpu_untouched():
    run_in_new_process("""
        import concurrent.futures

        def train():
            lstm = torch.nn.LSTM(8, 8).cuda()
            with torch.autocast("cuda", torch.bfloat16):
                x = lstm(torch.randn(4, 2, 8, device="cuda"))[0][None]
                torch.nn.functional.scaled_dot_product_attention(x, x, x).sum().backward()
            torch.optim.AdamW(lstm.parameters()).step()
            return lstm.weight_ih_l0.grad

        torch.manual_seed(7)
        profile = fauxtensor.DeviceProfile.from_device()
        with fauxtensor.FakeMode(cuda=profile), concurrent.futures.ThreadPoolExecutor() as pool:
            assert fauxtensor.is_fake(train())
            assert not torch.cuda.is_initialized() and not torch._C._cuda_hasPrimaryContext(0)
            assert pool.submit(lambda: train().isfinite().all().item()).result()
            assert fauxtensor.is_fake(train())
        assert torch.cuda.initial_seed() == 7
        assert divmod(profile.capability, 10) == torch.cuda.get_device_capability()
        assert profile.cudnn_version == torch.backends.cudnn.version()
        assert train().isfinite().all()
    """)


@needs_gpu
def test_crossref_stands_for_the_real_gpu():
    with CrossRefMode() as crossref:
        x = leaf(2, 4, 16, 64, dtype=torch.half)
        torch._fused_sdp_choice(x, x, x)
        F.scaled_dot_product_attention(x, x, x).sum().backward()
    assert crossref.report.checked > 0
    assert not is_fake(x.grad)
