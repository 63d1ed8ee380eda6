"""torch.compile on fake CUDA, against what a GPU gave."""

import json

import compiled_programs
import pytest
import torch
from compiled_programs import randn
from torch import nn

from fauxtensor import FakeMode, dry_run, is_fake
from fauxtensor._torch_release import RELEASE

MIB = 1 << 20
ON_GPU = json.loads(compiled_programs.RECORD.read_text())
# With the reason why each differs.
DIFFERENT = {
    "break_at_a_value": "the branch is assumed to go the other way",
    "read_during_a_capture": "CUDA words the error, when the capture ends",
}


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "caches"))
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path / "real"))


@pytest.mark.skipif(RELEASE != (2, 11), reason="the GPU ran that release")
@pytest.mark.parametrize(
    "name",
    [
        pytest.param(
            n, marks=pytest.mark.xfail(n in DIFFERENT, reason=DIFFERENT.get(n, ""), strict=True)
        )
        for n in ON_GPU
    ],
)
def test_a_program_ends_as_on_a_gpu(name):
    with dry_run("h200"):
        ending = compiled_programs.ending_of(name)
    real = dict(ON_GPU[name])
    assert ending.pop("peak", 0) == pytest.approx(real.pop("peak", 0), rel=0.06, abs=MIB // 16)
    assert ending == real


def chain(x):
    return (9 * (x.float() / 9).tanh()).logsumexp(-1)


@pytest.mark.parametrize(("eager", "peak"), [(False, 128), (True, 640)])
def test_a_chain_is_fused_unless_the_run_is_eager(eager, peak):
    with dry_run(eager=eager) as run:
        torch.compile(chain)(randn(8192, 8192, dtype=torch.bfloat16))
    assert (run.peak_bytes("cuda") // MIB, "ran as eager" in str(run)) == (peak, eager)


def test_a_misaligned_input_is_copied():
    work = torch.compile(lambda x: (x @ x).sort().values.sin() + x)
    peaks = []
    with dry_run() as run:
        whole = randn(1 + (1 << 20))
        for offset in 0, 1:
            work(whole[offset : offset + (1 << 20)].view(1024, 1024))
            peaks.append(run.peak_bytes("cuda") // MIB)
    assert peaks[1] == peaks[0] + 4


class Block(nn.Sequential):
    def forward(self, x):
        return x + super().forward(x)


def test_a_profile_breaks_no_graph_and_still_names_the_model():
    graphs = []
    with dry_run() as run:
        model = Block(nn.Linear(8, 8), nn.Sequential(nn.ReLU(), nn.Linear(8, 8))).cuda()
        model.compile(backend=lambda graph, _: graphs.append(graph) or graph, fullgraph=True)
        kept = model(randn(8))
    assert (len(graphs), is_fake(kept)) == (1, True)
    assert "Block.1.1" in {each.module for each in run.memory("cuda").at_peak}


def test_flex_attention_has_its_flops():
    with dry_run() as run:
        compiled_programs.causal_flex_attention()
    assert (run.forward_flops, run.backward_flops) == (1 << 36, 5 << 35)


def test_what_a_kernel_writes_is_unknown():
    with dry_run() as run:
        count = torch.zeros((), device="cuda")
        torch.compile(lambda: count.add_(5))()
        count.item()
    assert "an unknown value" in run.notes[0]


def test_real_and_fake_compiles_share_nothing(tmp_path):
    calls = []

    def backend(graph, _inputs):
        calls.append(is_fake(torch.empty(1)))
        return graph

    function = torch.compile(lambda: torch.ones(3) + 1, backend=backend)
    function()
    with FakeMode():
        assert is_fake(function())
        assert is_fake(torch.compile(chain)(randn(4, 4)))
    assert (function().tolist(), calls) == ([2, 2, 2], [False, True, False])
    assert not list(tmp_path.glob("real/**/*.py"))


def test_a_second_run_finds_the_first_ones_work(tmp_path):
    counters = torch._dynamo.utils.counters["aot_autograd"]
    hits = counters["autograd_cache_hit"]
    for _ in range(2):
        with dry_run():
            torch.compile(chain)(randn(5, 7))
    assert counters["autograd_cache_hit"] == hits + 1
    assert list(tmp_path.glob("caches/fauxtensor/**/*.py"))


def test_a_smaller_budget_keeps_fewer_activations():
    def kept_with(budget):
        with dry_run(), torch._functorch.config.patch(activation_memory_budget=budget):
            model = nn.Sequential(
                *[each for _ in range(4) for each in (nn.Linear(256, 256), nn.GELU())]
            )
            result = torch.compile(model.cuda())(randn(1 << 16, 256))
            return torch.cuda.memory_allocated() - result.nbytes

    assert kept_with(0.2) < kept_with(1.0) / 2


def test_compiled_code_asks_the_fake_gpu():
    def spread(x):
        count = torch.cuda.get_device_properties(0).multi_processor_count
        return x.repeat(count) if torch.cuda.is_available() else x

    with dry_run("h100"):
        assert len(torch.compile(spread, backend="eager", fullgraph=True)(randn(1))) == 132


def test_a_kernel_that_compiles_has_its_temporaries():
    @torch.library.custom_op("compiling::gram_sums", mutates_args=())
    def gram_sums(x: torch.Tensor) -> torch.Tensor:
        return torch.compile(lambda x: (x @ x.T).sum(0))(x)

    gram_sums.register_fake(lambda x: x.new_empty(len(x)))
    with dry_run() as run:
        gram_sums(randn(8192, 64))
    assert run.peak_bytes("cuda") > 256 * MIB
