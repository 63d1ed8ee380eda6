"""Sizes that depend on values, and sizes that must stay dynamic, under patch_pytorch."""

import warnings

import pytest
import torch
from torch import nn
from torch.export import Dim
from torch.nn import functional
from tracing import export, module_of, symbolic

import fauxtensor
from fauxtensor import patch_pytorch

aten = torch.ops.aten
A, B = torch.tensor([1.0, 2, -1, 3]), torch.tensor([5.0, -1, 6, 7])


def value_of(program, op):
    return program.graph.find_nodes(op="call_function", target=op)[0].meta["val"]


def test_an_expansion_of_unknown_sizes_asserts_what_it_assumes():
    with patch_pytorch():
        program = export(lambda a, b: (a[a > 0] + 1).expand_as(b[b > 0]), A, B)
    assert value_of(program, aten.expand_as.default).stride() == (1,)
    assert program.module()(A, B).tolist() == [2, 3, 4]
    with pytest.raises(RuntimeError, match="Runtime assertion failed"):
        program.module()(A - 2.5, B)


def test_a_bound_that_a_call_needs_reaches_the_shape_env():
    with patch_pytorch():
        program = export(lambda a: a[a > 0].unfold(0, 2, 1) + torch.ones(2), A)
    assert program.module()(A).shape == (2, 2)


def test_equal_sizes_keep_one_symbol():
    inputs = [torch.ones(4) for _ in range(3)]
    n, m = Dim("n"), Dim("m")
    with patch_pytorch():
        program = export(lambda x, y, z: x + y + z, *inputs, dynamic=({0: n},) * 3)
        with pytest.raises(torch._dynamo.exc.UserError, match="must always be equal"):
            export(lambda x, y, z: x + y + z, *inputs, dynamic=({0: n}, {0: n}, {0: m}))
    assert len(program.range_constraints) == 1


def test_a_later_guard_makes_a_slice_static():
    with patch_pytorch():
        program = export(lambda x: x[:3] * 2 + torch.ones(3), A, dynamic=({0: Dim.AUTO},))
    assert str(value_of(program, aten.mul.Tensor).shape[0]) == "3"


def test_items_and_slices_need_no_fallback():
    def function(x, n):
        picked = x[x > 0]
        return picked[1:], picked[: n.item()], picked.select(0, -1), x.select(0, n.item())

    n = torch.tensor([2, 0]).max(0).values
    plain = export(function, A, n)
    with patch_pytorch() as patch:
        program = export(function, A, n)
    assert patch.fallbacks == {}
    assert program.graph_module.code == plain.graph_module.code
    for ours, real in zip(program.module()(B, n - 3), function(B, n - 3), strict=True):
        assert ours.equal(real)


def test_a_fallback_has_its_reason():
    x, _ = symbolic(4, 4)
    with patch_pytorch() as patch, x.fake_mode:
        x.to("meta")
    assert patch.reasons["aten::_to_copy", "it is on meta"] == 1
    assert "1  aten::_to_copy: it is on meta" in str(patch)


def test_a_dtype_with_no_kernel_raises():
    x, _ = symbolic(4, 4)
    with patch_pytorch(), x.fake_mode, pytest.raises(NotImplementedError, match="int64"):
        x.long().softmax(1)


def test_a_leaked_fake_tensor_is_reported():
    kept = []
    leaks = torch._export.config.patch(detect_non_strict_fake_tensor_leaks=True)
    with patch_pytorch(), leaks, pytest.warns(UserWarning, match="still alive"):
        export(lambda x: kept.append(x + 1) or x.sin(), A)


def test_each_gpu_has_its_own_cached_code():
    tags = {torch.compiler.config.cache_key_tag}
    with patch_pytorch(cuda="hopper"):
        tags.add(outer := torch.compiler.config.cache_key_tag)
        with patch_pytorch(cuda="volta"):
            tags.add(torch.compiler.config.cache_key_tag)
        assert torch.compiler.config.cache_key_tag == outer
    assert len(tags) == 3 and torch.compiler.config.cache_key_tag == ""


def test_attention_takes_an_unknown_batch_with_a_mask():
    def attend(x):
        q = x[x > 0].view(-1, 1, 1, 1).expand(-1, 2, 6, 8).clone()
        return functional.scaled_dot_product_attention(q, q, q, q[:, :1, :, :6])

    with patch_pytorch():
        program = export(attend, A)
    assert program.module()(A.abs()).equal(attend(A.abs()))


LSTM, GRU = nn.LSTM(4, 3, batch_first=True), nn.GRU(4, 3, 2, bidirectional=True)
WINDOW = torch.ones(6)
ALONG_ROWS = {
    "lstm": lambda x: LSTM(x[None])[0],
    "gru": lambda x: GRU(x[:, None])[0],
    "isin": lambda x: torch.isin(x, x[:, 0]),
    "quantile": lambda x: x.quantile(0.3, dim=0),
    "istft": lambda x: torch.istft(torch.complex(x, x).t(), 6, 2, window=WINDOW),
    "eye": lambda x: torch.eye(x.size(0)),
    "randperm": lambda x: x[torch.randperm(x.size(0))],
    "block_diag": lambda x: torch.block_diag(x, x[0]),
}
ONLY_ON_FAUXS_SYMBOLS = {
    "stft": lambda x: torch.stft(x.flatten(), 6, 2, window=WINDOW, return_complex=True),
    "kron": lambda x: torch.kron(x, x[:2]),
    "take_along_dim": lambda x: x.t().take_along_dim(x[:2].t().long(), 1),
    "affine_grid": lambda x: torch.affine_grid_generator(
        torch.ones(1, 2, 3), [1, 1, *x.shape], True
    ),
}


@pytest.mark.parametrize("name", [*ALONG_ROWS, *ONLY_ON_FAUXS_SYMBOLS])
def test_a_length_stays_a_symbol(name):
    function = (ALONG_ROWS | ONLY_ON_FAUXS_SYMBOLS)[name]
    symbols = fauxtensor.Symbols()
    with fauxtensor.FakeMode(symbols=symbols, allow_real_inputs=True):
        result = function(torch.empty(symbols.new("n", min=2, hint=5), 4))
    real = function(torch.rand(9, 4))
    assert symbols.admit({"n": 9}), symbols.guards
    for ours, right in (result.shape, real.shape), (result.stride(), real.stride()):
        assert [fauxtensor.evaluate(each, {"n": 9}) for each in ours] == list(right)


@pytest.mark.parametrize("name", ALONG_ROWS)
def test_a_length_stays_dynamic_in_an_export(name):
    function, longer = ALONG_ROWS[name], torch.rand(9, 4)
    with patch_pytorch(), warnings.catch_warnings(action="ignore"):
        program = torch.export.export(
            module_of(function), (torch.rand(5, 4),), dynamic_shapes=(({0: Dim.DYNAMIC},),)
        )
    assert program.module()(longer).shape == function(longer).shape
