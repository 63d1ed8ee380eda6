"""The conditions that PyTorch's sources put on each generation of GPU."""

import contextlib

import pytest
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from fauxtensor import FakeMode, profile

MIB = 1 << 20
LATER = torch.__version__ >= "2.14"
E4M3, E5M2 = torch.float8_e4m3fn, torch.float8_e5m2


def outcome(valid, words):
    return contextlib.nullcontext() if valid else pytest.raises(RuntimeError, match=words)


def workspace(gpu, multiply=torch.mm):
    with FakeMode(cuda=gpu), profile() as p:
        multiply(*torch.empty(2, 8, 8, device="cuda"))
    return p.memory("cuda").peak.workspace


@pytest.mark.parametrize(
    ("gpu", "large"), [("ada", False), ("hopper", True), ("blackwell", LATER), ("sm_120", LATER)]
)
def test_the_workspace_of_cublas(gpu, large, monkeypatch):
    monkeypatch.delenv("CUBLAS_WORKSPACE_CONFIG", raising=False)
    assert workspace(gpu) == (32 * MIB if large else 8.125 * MIB)


@pytest.mark.parametrize(
    ("setting", "kib"),
    [(":16:8", 128), (":4096:2:16:8", 8320), (":0:0", 0), ("x:a:2:3y", 6), ("4096", 32 * 1024)],
)
def test_the_workspace_follows_its_variable(setting, kib, monkeypatch):
    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", setting)
    monkeypatch.setenv("CUBLASLT_WORKSPACE_SIZE", "64")
    # With these, later releases keep two workspaces too.
    monkeypatch.setenv("TORCH_CUBLAS_WORKSPACE_CACHE", "1")
    monkeypatch.setenv("TORCH_CUBLASLT_UNIFIED_WORKSPACE", "0")
    assert workspace("hopper") == kib * 1024
    assert workspace("hopper", lambda a, b: a[0].addmm(a, b)) == (kib + 64) * 1024


def test_float4_packs_two_terms():
    with FakeMode(cuda="blackwell"), torch.device("cuda"), profile() as p:
        a, b = torch.empty(2, 256, 128, dtype=torch.float4_e2m1fn_x2)
        scale = torch.empty(256 * 16, dtype=E4M3)
        torch._scaled_mm(a, b.t(), scale, scale, out_dtype=torch.bfloat16)
    assert p.flops == 2 * 256**3


@pytest.mark.parametrize("gpu", ["ada", "hopper", "blackwell", "sm_120"])
def test_scaled_products(gpu):
    with FakeMode(cuda=gpu), torch.device("cuda"):
        a = torch.empty(256, 256, dtype=E4M3)

        def multiply(b, *scales):
            torch._scaled_mm(a, b, *scales, out_dtype=torch.bfloat16)

        blocks, rows, one = torch.empty(2, 256).t(), torch.empty(256, 1), torch.empty(())
        multiply(a.t(), rows, rows.t())
        with outcome(gpu == "hopper", "blocks of 128"):
            multiply(a.t(), blocks, blocks.t())
        with outcome(gpu == "hopper", "float8_e4m3fn"):
            multiply(a.t().to(E5M2), rows, rows.t())
        with outcome(False, "column-major"):
            multiply(a, rows, rows.t())
        with outcome(gpu == "blackwell", "column-major"):
            multiply(a, one, one)


@pytest.mark.parametrize("gpu", ["turing", "ampere"])
@pytest.mark.parametrize("dtype", [torch.half, torch.bfloat16])
def test_products_as_float32(gpu, dtype):
    with FakeMode(cuda=gpu):
        x = torch.empty(2, 4, 4, dtype=dtype, device="cuda")
        for multiply, operands in (torch.mm, x), (torch.bmm, (x, x)), (torch.baddbmm, (x, x, x)):
            with outcome(gpu == "ampere" or dtype == torch.half, "capability 8.0"):
                assert multiply(*operands, out_dtype=torch.float32).dtype == torch.float32


def test_cudnn_transposes_into_an_empty_image():
    with FakeMode(), torch.device("cuda"):
        y = torch.conv_transpose2d(torch.ones(20, 6, 2, 2), torch.ones(6, 5, 1, 1), padding=1)
    assert (y.shape, y.stride()) == ((20, 5, 0, 0), (5, 1, 1, 1))


def usable(*, dtype=torch.half, key_heads=4, masked=False, dropout=0.0, gqa=False, device="cuda"):
    query = torch.empty(2, 4, 128, 64, dtype=dtype, device=device)
    key = query[:, :key_heads]
    mask = query.new_empty(128, 128) if masked else None
    asked = torch.backends.cuda.SDPAParams(query, key, key, mask, dropout, False, gqa)
    return {
        name
        for name in ("flash", "efficient", "cudnn")
        if getattr(torch.backends.cuda, f"can_use_{name}_attention")(asked)
    }


ALL = {"flash", "efficient", "cudnn"}


@pytest.mark.parametrize(
    ("gpu", "call", "backends"),
    [
        ("hopper", {}, ALL),
        ("turing", {}, {"efficient"}),
        ("turing", {"dtype": torch.bfloat16}, set()),
        ("hopper", {"device": "cpu"}, set()),
        ("hopper", {"dtype": torch.float32}, {"efficient"}),
        ("ampere", {"masked": True}, ALL - {"flash"}),
        ("ampere", {"key_heads": 2, "gqa": True}, ALL if LATER else ALL - {"efficient"}),
        ("ampere", {"key_heads": 1}, ALL if LATER else set()),
        ("hopper", {"dropout": 0.1}, ALL - {"cudnn"} if LATER else ALL),
        ("hopper", {"dropout": 0.125}, ALL),
    ],
)
def test_which_back_ends_take_a_call(gpu, call, backends):
    with FakeMode(cuda=gpu):
        assert usable(**call) == backends


def test_a_back_end_that_is_switched_off_takes_nothing():
    with FakeMode(), sdpa_kernel(SDPBackend.FLASH_ATTENTION):
        assert usable() == {"flash"}
        query = torch.empty(2, 4, 8, 8, device="cuda")
        asked = torch.backends.cuda.SDPAParams(query, query, query, None, 0.0, False, False)
        with pytest.warns(UserWarning, match=r"flash attention.*float32\[2, 4, 8, 8\]"):
            assert not torch.backends.cuda.can_use_flash_attention(asked, debug=True)


def test_masked_grouped_attention_needs_its_scores_only_in_early_releases():
    with FakeMode(cuda="ampere"), torch.device("cuda"), profile() as p:
        query = torch.empty(1, 32, 4096, 64, dtype=torch.half, requires_grad=True)
        key = torch.empty(1, 8, 4096, 64, dtype=torch.half, requires_grad=True)
        mask = torch.empty(4096, 4096, dtype=torch.bool)
        y = torch.nn.functional.scaled_dot_product_attention(query, key, key, mask, enable_gqa=True)
        y.sum().backward()
    assert key.grad.shape == key.shape
    assert (p.peak_bytes("cuda") < 512 * MIB) == LATER


def test_later_releases_want_the_matrices_of_a_grouped_product_aligned():
    with FakeMode(), torch.device("cuda"):
        left = torch.empty_strided((2, 16, 16), (257, 16, 1), dtype=torch.bfloat16)
        right = torch.empty(2, 16, 16, dtype=torch.bfloat16).mT
        with outcome(not LATER, "multiple of 16 bytes apart"):
            assert torch._grouped_mm(left, right).shape == (2, 16, 16)
