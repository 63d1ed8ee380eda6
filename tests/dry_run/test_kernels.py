"""CUDA graphs, private pools, and the costs of custom operators."""

import pytest
import torch
from torch.utils.flop_counter import register_flop_formula

from fauxtensor import DataDependentError, FakeMode, dry_run, profile

MIB = 1 << 20


def ones(*sizes):
    return torch.ones(*sizes, device="cuda")


def test_a_graph_keeps_its_pool_and_works_in_each_replay():
    with dry_run() as run:
        matrix, graph = ones(2048, 2048), torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            (matrix @ matrix).sum()
        assert run.flops == 0
        graph.replay()
        graph.replay()
        torch._C._cuda_clearCublasWorkspaces()
        torch.cuda.empty_cache()
        assert (run.flops, torch.cuda.memory_reserved() // MIB) == (4 * 2048**3, 16 + 16 + 32 + 2)
        del graph
        torch.cuda.empty_cache()
        assert torch.cuda.memory_reserved() == 16 * MIB


def test_a_replay_makes_values_unknown():
    with FakeMode():
        count, graph = torch.zeros((), device="cuda"), torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            count += 1
        count.zero_()
        graph.replay()
        with pytest.raises(DataDependentError):
            count.item()


@pytest.mark.parametrize("waits", [torch.Tensor.item, torch.Tensor.cpu, torch.nonzero])
def test_a_capture_cannot_wait(waits):
    with dry_run(), pytest.raises(RuntimeError, match="not permitted when stream is capturing"):
        one = ones(1)
        with torch.cuda.graph(torch.cuda.CUDAGraph()):
            waits(one)


def test_a_pool_serves_no_other_request():
    with dry_run():
        pool = torch.cuda.MemPool()
        with torch.cuda.use_mem_pool(pool):
            ones(16 * MIB)
        ones(16 * MIB)
        assert torch.cuda.memory_reserved() == 128 * MIB
        assert [each["total_size"] for each in pool.snapshot()] == [64 * MIB]


@torch.library.custom_op("kernels::gram", mutates_args=())
def gram(x: torch.Tensor) -> torch.Tensor:
    return (x @ x.T).sum(1)


@torch.library.custom_op("kernels::trimmed", mutates_args=())
def trimmed(x: torch.Tensor) -> torch.Tensor:
    return x[: int(x.sum().item())].clone()


@torch.library.custom_op("kernels::priced", mutates_args=())
def priced(x: torch.Tensor) -> torch.Tensor:
    return x.clone()


for each in gram, trimmed, priced:
    each.register_fake(lambda x: x.new_empty(len(x)))
register_flop_formula(torch.ops.kernels.priced)(lambda shape, out_shape: 7 * shape[0])


def test_a_kernel_in_python_counts():
    with dry_run() as run:
        gram(ones(8192, 8))
    assert (run.flops, run.peak_bytes("cuda") // MIB, run.notes) == (16 * 8192**2, 256 + 32, [])


def test_a_kernel_that_needs_values_gives_way_to_the_fake_one():
    with dry_run() as run:
        assert len(trimmed(torch.randn(9, device="cuda"))) == 9
    assert "FLOPs and temporaries of kernels::trimmed are not counted" in run.notes[0]


def test_a_formula_of_pytorchs_counter_counts():
    with FakeMode(), profile() as measured:
        priced(ones(6))
    assert measured.flops == 42
