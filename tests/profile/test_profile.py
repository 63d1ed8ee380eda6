import json
import pathlib
import threading

import pytest
import torch
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.checkpoint import checkpoint

import fauxtensor
from fauxtensor import FakeMode, profile
from fauxtensor._torch_release import RELEASE

F = nn.functional
MIB = 1 << 20


def mebibytes(count, device="cuda"):
    return torch.empty(count * MIB, dtype=torch.uint8, device=device)


def test_cublas_keeps_its_workspaces_as_the_release_does():
    with FakeMode(), torch.device("cuda"), profile() as p:
        x = torch.empty(8, 8)
        x @ x + F.linear(x, x, x[0])
    kept = 0 if RELEASE >= (2, 16) else 32 if RELEASE >= (2, 14) else 33
    assert p.memory("cuda").live.workspace == kept * MIB
    assert p.memory("cuda").peak.workspace == max(kept, 32) * MIB


def test_memory_follows_storages():
    with FakeMode():
        _before = mebibytes(1)
        with profile() as p:
            first = mebibytes(2)
            view = first[:1]
            del first
            second = mebibytes(4)
            assert p.live_bytes("cuda") == 7 * MIB
            del view
            second.resize_(5 * MIB)
            _others = mebibytes(3, "cuda:1"), torch.empty(3), torch.empty(9, device="meta")
            _one_byte = second.new_empty(1)
    assert [p.peak_bytes(each) for each in ("cuda", 1, "cuda:2", "cpu")] == [
        7 * MIB,
        3 * MIB,
        0,
        12,
    ]
    assert p.live_bytes("cuda:0") == 6 * MIB + 512
    totals = [sample.total // MIB for sample in p.memory("cuda").timeline]
    assert totals[:5] == [1, 3, 3, 7, 6]


def test_a_tensor_of_another_mode_counts_once_it_is_used():
    with FakeMode():
        used, _unused = mebibytes(1), mebibytes(8)
    with FakeMode(), profile() as p:
        mebibytes(2)
        used.add_(1)
    assert p.peak_bytes("cuda") == 3 * MIB


def test_the_cpus_peak_is_the_real_allocators():
    def step():
        model = nn.Sequential(nn.Linear(64, 256), nn.GELU(), nn.Linear(256, 64))
        optimizer = torch.optim.AdamW(model.parameters())
        for _ in range(2):
            model(torch.randn(512, 64)).square().sum().backward()
            optimizer.step()
            optimizer.zero_grad()

    with torch.profiler.profile(profile_memory=True) as real:
        step()
    level = peak = 0
    events = real.profiler.kineto_results.events()
    for event in sorted((e for e in events if e.name() == "[memory]"), key=lambda e: e.start_ns()):
        level += event.nbytes()
        peak = max(peak, level)
    with FakeMode(), profile() as p:
        step()
    # Python numbers become real tensors of a few bytes.
    assert p.peak_bytes("cpu") == pytest.approx(peak, abs=64)


@pytest.mark.parametrize("options", [{"foreach": False}, {"foreach": True}, {"fused": True}])
def test_memory_is_split_by_kind_and_module(options, monkeypatch):
    monkeypatch.setenv("TORCH_CUBLAS_WORKSPACE_CACHE", "1")
    with FakeMode(), torch.device("cuda"), profile() as p:
        model = nn.Sequential(*(nn.Linear(512, 512, bias=False) for _ in range(3)))
        model[0].requires_grad_(False)
        optimizer = torch.optim.AdamW(model[1:].parameters(), **options)
        for _ in range(2):
            model(torch.randn(8192, 512)).sum().backward()
            optimizer.step()
    memory = p.memory("cuda")
    live, peak = memory.live, memory.peak
    assert (live.parameters, live.gradients, live.activations) == (3 * MIB, 2 * MIB, 0)
    assert live.optimizer_state // MIB == 4
    assert live.workspace == 64 * MIB
    assert max(sample.total for sample in memory.timeline) == peak.total
    assert sum(group.bytes for group in memory.at_peak) == peak.total
    assert 0 < memory.peak_tensor_bytes <= peak.total - live.workspace
    groups = {(g.kind, g.op, g.module): g.bytes for g in memory.at_peak}
    assert groups["activations", "aten::mm", "Sequential.0"] == 16 * MIB
    assert groups["gradients", "aten::mm", "Sequential.2"] == MIB
    assert groups["workspace", "cuBLAS workspace", ""] == 64 * MIB
    assert (memory.peak_op, memory.peak_module) == ("aten::mm", "Sequential.2")


@pytest.mark.parametrize("reentrant", [False, True])
def test_a_checkpoint_trades_flops_for_memory(reentrant):
    def run(call):
        with FakeMode(), torch.device("cuda"), profile() as p:
            blocks = [nn.Sequential(nn.Linear(64, 4096), nn.GELU(), nn.Linear(4096, 64))] * 8
            x = torch.randn(4096, 64, requires_grad=True)
            for block in blocks:
                x = call(block, x)
            x.sum().backward()
        return p

    plain = run(lambda block, x: block(x))
    saving = run(lambda block, x: checkpoint(block, x, use_reentrant=reentrant))
    assert saving.peak_bytes("cuda") < plain.peak_bytes("cuda") / 2
    assert saving.memory("cuda").peak.parameters == plain.memory("cuda").peak.parameters
    assert saving.forward_flops == plain.forward_flops
    assert saving.backward_flops > plain.backward_flops == 2 * plain.forward_flops


def flops_of(function, *sizes, device="cuda", dtype=torch.float):
    with FakeMode(), torch.device(device):
        inputs = [torch.randn(each, dtype=dtype, requires_grad=True) for each in sizes]
        with profile() as p:
            result = function(*inputs)
            result.backward(torch.empty_like(result))
    return p.forward_flops, p.backward_flops


def real_products(function, *sizes):
    """With all inputs 1, each result counts the products that it sums."""
    return int(function(*(torch.ones(each, dtype=torch.double) for each in sizes)).sum())


BILINEAR = {
    "mm": (torch.mm, (3, 5), (5, 7)),
    "batches": (torch.matmul, (2, 4, 3, 5), (4, 5, 7)),
    "baddbmm": (lambda a, b: torch.baddbmm(a.new_zeros(1), a, b), (4, 3, 5), (4, 5, 7)),
    "addbmm": (lambda a, b: torch.addbmm(a.new_zeros(1), a, b), (4, 3, 5), (4, 5, 7)),
    "einsum": (lambda a, b: torch.einsum("bij,kj->bik", a, b), (2, 3, 5), (7, 5)),
    "conv1d": (lambda x, w: F.conv1d(x, w, stride=2), (2, 4, 19), (6, 4, 3)),
    "grouped": (lambda x, w: F.conv2d(x, w, groups=4, dilation=2), (2, 8, 9, 9), (12, 2, 3, 3)),
    "depthwise": (lambda x, w: F.conv2d(x, w, groups=96), (2, 96, 14, 14), (96, 1, 7, 7)),
    "conv3d": (F.conv3d, (1, 2, 5, 6, 7), (3, 2, 1, 2, 3)),
    "transposed": (
        lambda x, w: F.conv_transpose2d(x, w, stride=2, groups=2),
        (2, 4, 5, 5),
        (4, 3, 3, 3),
    ),
}


@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize("name", BILINEAR)
def test_flops_are_twice_the_real_products(name, device):
    forward = 2 * real_products(*BILINEAR[name])
    assert flops_of(*BILINEAR[name], device=device) == (forward, 2 * forward)


def test_vectors_count_too():
    assert flops_of(torch.mv, (3, 5), (5,))[0] == 30
    assert flops_of(torch.dot, (5,), (5,))[0] == 10


@pytest.mark.parametrize(
    ("device", "backend", "key_heads"),
    [
        ("cpu", SDPBackend.FLASH_ATTENTION, 2),
        ("cuda", SDPBackend.FLASH_ATTENTION, 2),
        ("cuda", SDPBackend.CUDNN_ATTENTION, 2),
        ("cuda", SDPBackend.EFFICIENT_ATTENTION, 4),
    ],
)
def test_fused_attention_costs_what_the_plain_one_does_and_the_scores_again(
    device, backend, key_heads
):
    def flops(backend):
        def attend(*inputs):
            return F.scaled_dot_product_attention(*inputs, enable_gqa=key_heads != 4)

        keys = (3, key_heads, 256, 64)
        with sdpa_kernel(backend):
            return flops_of(
                attend, (3, 4, 128, 64), keys, keys, device=device, dtype=torch.bfloat16
            )

    forward, backward = flops(SDPBackend.MATH)
    assert forward == 4 * 3 * 4 * 128 * 256 * 64
    assert flops(backend) == (forward, backward + forward // 2)


@pytest.mark.parametrize(("device", "autocast"), [("cpu", False), ("cuda", False), ("cuda", True)])
@pytest.mark.parametrize(
    ("kind", "options"),
    [(nn.LSTM, {}), (nn.LSTM, {"proj_size": 8, "bias": False}), (nn.GRU, {}), (nn.RNN, {})],
)
def test_an_rnn_multiplies_each_token_by_each_matrix(kind, options, device, autocast):
    def recur(x):
        layers = kind(16, 32, num_layers=2, bidirectional=True, **options)
        matrices.extend(w.numel() for w in layers.parameters() if w.dim() == 2)
        state = torch.randn(4, 3, options.get("proj_size", 32), requires_grad=True)
        cell = torch.randn(4, 3, 32)
        with torch.autocast(device, enabled=autocast):
            return layers(x, (state, cell) if kind is nn.LSTM else state)[0]

    matrices = []
    flops = flops_of(recur, (5, 3, 16), device=device)
    assert flops == (2 * 15 * sum(matrices), 4 * 15 * sum(matrices))


@pytest.mark.parametrize(
    ("left", "right", "products"),
    [
        ((64, 32), (4, 32, 16), 64 * 32 * 16),
        ((4, 16, 32), (32, 64), 16 * 32 * 64),
        ((16, 64), (64, 32), 16 * 64 * 32),
        ((4, 16, 32), (4, 32, 8), 4 * 16 * 32 * 8),
    ],
)
def test_grouped_products(left, right, products):
    def multiply(a, b):
        offsets = torch.empty(4, dtype=torch.int32) if min(a.dim(), b.dim()) == 2 else None
        return F.grouped_mm(a, b, offs=offsets)

    assert flops_of(multiply, left, right, dtype=torch.bfloat16) == (2 * products, 4 * products)


def test_operators_with_no_formula_are_named():
    with FakeMode(), profile() as p:
        torch.linalg.inv(torch.ones(4, 4).t().contiguous()).sin()
    assert {"aten::linalg_inv_ex", "aten::sin"} <= set(p.without_formula)
    assert not {"aten::t", "aten::clone", "aten::fill_.Scalar"} & set(p.without_formula)
    assert "sin" in str(p).partition("No formula")[2]


def test_symbolic_sizes_count_as_hints_and_leave_no_guard():
    def run(measure):
        symbols = fauxtensor.Symbols()
        with FakeMode(symbols=symbols), measure:
            x = torch.empty(symbols.new("n", hint=8), 16, device="cuda")
            (x @ x.t()).softmax(0)
        return [str(guard.condition) for guard in symbols.guards]

    p = profile()
    assert run(p) == run(torch.no_grad())
    assert (p.flops, p.notes) == (2 * 8 * 8 * 16, ["symbolic sizes count as their hints"])


def test_a_size_hint_leaves_a_note():
    with FakeMode(size_hint="upper_bound"):
        with profile() as exact:
            torch.ones(3).nonzero()
        rows = torch.randn(64).nonzero()
        with profile() as hinted:
            rows.float() @ torch.empty(1, 8)
    assert exact.notes == []
    assert hinted.notes == ["size_hint chose a size that depends on values in aten::nonzero"]


def test_totals_in_the_course_of_a_run_are_those_of_the_report():
    with FakeMode():
        kept = [mebibytes(3), mebibytes(1, "cuda:1")]
        with profile() as p:
            for step in range(30):
                kept.append(mebibytes(step % 7, f"cuda:{step % 2}"))
                torch.mm(*torch.empty(2, 4, 4, device="cuda"))
                if step % 3 == 0:
                    del kept[0]
                for device in "cuda", 0, 1, 2, "cpu":
                    memory = p.memory(device)
                    totals = (memory.live.total, memory.peak.total)
                    assert (p.live_bytes(device), p.peak_bytes(device)) == totals


def test_reports_print_no_control_character():
    name = "é\x1b[31m\x9b\n"
    with FakeMode(), profile() as p:
        model = nn.Sequential()
        model.add_module(name, nn.Linear(4, 4))
        model(torch.ones(4))
    for text in str(p), p.to_html():
        assert "é\\x1b[31m\\x9b\\x0a" in text
        assert not {"\x1b", "\x9b"} & set(text)
    assert json.loads(p.to_json())["devices"][0]["at_peak"][0]["module"].endswith(name)


def test_a_long_run_keeps_its_peak_in_a_short_timeline():
    with FakeMode(), profile() as p:
        for step in range(20_000):
            mebibytes(9 if step == 12_345 else 1)
    timeline = p.memory("cuda").timeline
    assert len(timeline) < 2100
    assert [(s.call, s.total) for s in timeline if s.total > MIB] == [(12_346, 9 * MIB)]


def test_profiles_nest_and_keep_to_their_thread():
    def elsewhere():
        with FakeMode():
            nn.Linear(4096, 4096, device="cuda")(torch.empty(4096, device="cuda"))
        kept.clear()

    with FakeMode(), profile() as outer:
        kept = [mebibytes(1)]
        mebibytes(4)
        with profile() as inner:
            mebibytes(2)
            thread = threading.Thread(target=elsewhere)
            thread.start()
            thread.join()
    assert (outer.peak_bytes("cuda"), inner.peak_bytes("cuda")) == (5 * MIB, 3 * MIB)
    assert (outer.flops, outer.live_bytes("cuda")) == (0, 0)


def test_misuse_is_explained(tmp_path):
    with pytest.raises(RuntimeError, match="inside a FakeMode"), profile():
        pass
    with pytest.raises(RuntimeError, match="nothing was measured"):
        profile().peak_bytes("cuda")
    with (
        FakeMode(),
        profile() as p,
        pytest.raises(ValueError, match=r"\.json, \.html, \.trace or \.txt"),
    ):
        p.save(tmp_path / "profile.pdf")
    with pytest.raises(ValueError, match=r"2\^63"), FakeMode(), profile():
        _huge = [torch.empty(1 << 60) for _ in range(3)]


def test_json_keeps_all_that_version_1_has(tmp_path, monkeypatch):
    # With these, later releases have the workspaces that the file has.
    monkeypatch.setenv("TORCH_CUBLAS_WORKSPACE_CACHE", "1")
    monkeypatch.setenv("TORCH_CUBLASLT_UNIFIED_WORKSPACE", "0")
    with FakeMode(), profile() as p:
        nn.Linear(8, 4, device="cuda")(torch.empty(2, 8, device="cuda")).relu()
    p.save(tmp_path / "profile.json")

    def covers(new, old):
        if isinstance(old, dict):
            return all(key in new and covers(new[key], old[key]) for key in old)
        if isinstance(old, list):
            return len(new) == len(old) and all(map(covers, new, old))
        return new == old

    first = pathlib.Path(__file__).parent / "testdata" / "profile_v1.json"
    assert covers(
        json.loads((tmp_path / "profile.json").read_text()), json.loads(first.read_text())
    )
