import json
import pickle

import pytest
import torch
from torch import nn
from torch.cuda import _memory_viz

from fauxtensor import DataDependentError, FakeMode, UnsupportedOperatorError, dry_run

MIB, GIB = 1 << 20, 1 << 30


def line_of(text):
    """The line of this file that ends with `text`."""
    with open(__file__) as file:
        (number,) = (i for i, line in enumerate(file, 1) if line.rstrip().endswith(text))
    return f"test_dry_run.py:{number}"


def empty(nbytes):
    return torch.empty(nbytes, dtype=torch.uint8, device="cuda")  # Allocates.


def test_the_verdict_follows_the_card_and_names_the_line():
    runs = []
    for gpu in "h100", "H200":
        with dry_run(gpu) as run:
            empty(100 * GIB)
        runs.append(run)
    assert [(run.fits, run.peak_reserved_bytes("cuda")) for run in runs] == [
        (False, 100 * GIB),
        (True, 100 * GIB),
    ]
    assert str(runs[0]).startswith(f"Does not fit on h100. {line_of('# Allocates.')}: aten::empty")
    assert str(runs[1]).startswith("Fits on h200. It reserves 100.00 GiB of 138.98 GiB")
    assert json.loads(runs[0].to_json())["devices"][0]["shortage"]["requested_bytes"] == 100 * GIB
    with pytest.raises(ValueError, match=r"unknown device profile 'h300'.*a100-80gb"):
        dry_run("h300")


def test_a_named_gpu_has_its_own_memory():
    with FakeMode(cuda="sm_86"):
        assert torch.cuda.get_device_properties(0).total_memory < 24 * GIB
    with dry_run("RTX 4090"):
        assert torch.cuda.get_device_capability() == (8, 9)
        assert 22 * GIB < torch.cuda.mem_get_info()[0] < torch.cuda.mem_get_info()[1] < 24 * GIB


def test_memory_queries_follow_the_allocator():
    with dry_run():
        kept = empty(1)
        empty(30 * MIB)
        assert (torch.cuda.memory_allocated(), torch.cuda.memory_reserved()) == (512, 32 * MIB)
        assert torch.cuda.max_memory_allocated() == 30 * MIB + 512
        with torch.cuda.stream(torch.cuda.Stream()):
            empty(30 * MIB)
        assert torch.cuda.memory_reserved() == 62 * MIB
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
        assert torch.cuda.max_memory_reserved() == 2 * MIB
    with FakeMode():
        kept = empty(1000)
        assert torch.cuda.memory_allocated() == 1024 > kept.nbytes
        with pytest.raises(UnsupportedOperatorError, match="dry_run"):
            torch.cuda.max_memory_allocated()


@pytest.mark.parametrize(
    ("wait", "blocks"),
    [
        (lambda x: None, 2),
        (lambda x: torch.cuda.synchronize(), 1),
        (lambda x: torch.cuda.current_stream().record_event().synchronize(), 1),
        (lambda x: x.nonzero(), 1),
        (lambda x: [x.neg_() for _ in range(2000)], 1),
    ],
)
def test_a_block_that_another_stream_uses_is_not_reused_at_once(wait, blocks):
    with dry_run():
        x = torch.randn(1, device="cuda")
        empty(30 * MIB).record_stream(torch.cuda.Stream())
        assert torch.cuda.memory_allocated() == 512
        wait(x)
        empty(30 * MIB)
        assert torch.cuda.memory_reserved() == (2 + 30 * blocks) * MIB


def test_the_allocator_follows_its_environment_variable(monkeypatch):
    monkeypatch.setenv(
        "PYTORCH_CUDA_ALLOC_CONF", "expandable_segments:True,backend:cudaMallocAsync"
    )
    with dry_run() as run:
        for size in 100, 120, 140:
            empty(size * MIB)
    assert run.peak_reserved_bytes("cuda") == 140 * MIB
    assert run.notes == ["the allocator's option backend is not simulated"]


def test_unknown_values_are_assumed_and_noted():
    with dry_run() as run:
        x = torch.randn(4, device="cuda", requires_grad=True)
        loss = x.sum()
        assert loss.item() == 1  # Reads.
        assert torch.isfinite(loss) and not torch.isnan(x).any() and loss < 2
        assert x.tolist() == x.detach().cpu().numpy().tolist() == [1] * 4
        assert len(x[x > 0]) == 4
        assert torch.arange(3).sum().item() == 3  # Knows.
    assert f"{line_of('# Reads.')}: an unknown value is assumed to be 1.0" in run.notes
    assert not [note for note in run.notes if line_of("# Knows.") in note]
    with FakeMode(), pytest.raises(DataDependentError):
        torch.randn(4).sum().item()


def test_a_slice_at_a_random_place_keeps_its_length():
    with dry_run() as run:
        data, starts = torch.zeros(9000), torch.randint(100, (2,), device="cuda")
        assert [len(data[i : i + 64]) + len(data[8 * i : 8 * (i + 1)]) for i in starts] == [72] * 2
        nn.Identity()(data[starts[0] : starts[1]])  # Is empty.
    assert any(f"{line_of('# Is empty.')}: the model gets an empty" in note for note in run.notes)


def test_the_user_overrides_an_assumption():
    assume = {line_of("# Given."): 0.25, line_of("# Kept."): 3, "other.py:1": 0}
    with dry_run(assume=assume) as run:
        x = torch.randn(9, device="cuda")
        assert x.sum().item() == 0.25  # Given.
        assert len(x.nonzero()) == 3  # Kept.
    assert any(note.startswith("other.py:1: nothing was assumed") for note in run.notes)
    with pytest.raises(ValueError, match="assume takes"):
        dry_run(assume={"loss": 1})


def test_tokens_spread_evenly_over_experts():
    with dry_run():
        chosen = torch.randn(64, 8, device="cuda").softmax(-1).topk(2).indices
        assert [len(torch.where(chosen == expert)[0]) for expert in range(8)] == [16] * 8
        assert chosen.flatten().bincount(minlength=8).tolist() == [16] * 8
        assert (chosen[:, 0] != chosen[:, 1]).all()


def test_a_triton_kernel_gets_a_note():
    triton = pytest.importorskip("triton")

    @triton.jit
    def kernel(out):
        pass

    with dry_run() as run:
        kernel[(1,)](torch.ones(4, device="cuda"))
    assert "the Triton kernel kernel is skipped" in run.notes[0]


def test_the_page_and_the_snapshot(tmp_path):
    with dry_run("l4") as run, torch.device("cuda"):
        model = nn.Sequential(*(nn.Linear(4096, 4096, bias=False) for _ in range(12)))  # Builds.
        optimizer = torch.optim.AdamW(model.parameters())
        for _ in range(2):
            model(torch.ones(8, 4096)).sum().backward()
            optimizer.step()
    page = run.to_html()
    assert page.index("Fits on l4") < page.index("<svg") and page.count("<svg") == 1
    for text in (
        "capacity 21.21 GiB",
        ">step 2<",
        ">4 GiB<",
        "Sequential.0-11",
        line_of("# Builds."),
    ):
        assert text in page
    assert [step["flops"] for step in json.loads(run.to_json())["steps"]] == [run.flops // 2] * 2

    run.save(tmp_path / "memory.pickle")
    snapshot = pickle.loads((tmp_path / "memory.pickle").read_bytes())
    assert sum(each["total_size"] for each in snapshot["segments"]) == run.peak_reserved_bytes(0)
    assert all(0 < event["addr"] < 2**53 for event in snapshot["device_traces"][0])
    assert "total_reserved" in _memory_viz.segsum(snapshot)


def test_a_known_limit_ends_a_loop_that_also_tests_unknown_values():
    with dry_run():
        tokens = torch.randint(100, (2, 3), device="cuda")
        running = torch.ones(2, dtype=torch.long, device="cuda")
        while running.max() != 0 and tokens.shape[1] < 20:
            tokens = torch.cat([tokens, tokens[:, :1]], 1)
            is_long = torch.full((2,), tokens.shape[1] >= 8, device="cuda")
            running = running & ~(is_long | torch.isin(tokens[:, -1], running))
    assert tokens.shape == (2, 8)


def test_a_loop_that_an_assumption_keeps_going_is_an_error():
    with dry_run(), pytest.raises(DataDependentError, match=r"test_dry_run.py.*loop.*`assume`"):
        error = torch.randn(4, device="cuda").sum()
        while error.item() > 1e-6:
            pass


def test_a_script_changes_the_allocator():
    def fragment():
        torch.empty(10 << 28, device="cuda")
        return torch.empty(1 << 28, device="cuda"), torch.empty(11 << 28, device="cuda")

    with dry_run("t4") as run:
        fragment()
    assert not run.fits
    with dry_run("t4") as run:
        torch._C._accelerator_setAllocatorSettings("expandable_segments:True")
        fragment()
        assert torch.cuda.memory_stats()["requested_bytes.all.peak"] == 12 << 30
    assert run.fits
    with dry_run("t4") as run:
        torch.cuda.set_per_process_memory_fraction(0.5)
        torch.empty(8 << 28, device="cuda")
    assert not run.fits


def test_data_parallel_spreads_a_batch(monkeypatch):
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "2")
    with dry_run() as run:
        model = torch.nn.DataParallel(torch.nn.Linear(4, 3).cuda())
        result = model(torch.ones(8, 4, device="cuda"))
        result.sum().backward()
    assert (result.shape, model.module.weight.grad.shape) == ((8, 3), (3, 4))
    assert run.peak_bytes("cuda:1") > 0
