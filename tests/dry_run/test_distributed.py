"""One rank of many, on torch.distributed itself."""

import pytest
import torch
import torch.distributed as dist
from torch import nn
from torch.distributed import _functional_collectives as functional
from torch.distributed import fsdp
from torch.distributed.tensor import parallel

from fauxtensor import DataDependentError, FakeMode, dry_run

WIDTH = 1024
WEIGHT_BYTES = 2 * 4 * WIDTH**2


def layers():
    return nn.Sequential(*(nn.Linear(WIDTH, WIDTH, bias=False, device="cuda") for _ in "ab"))


def train(model, steps=3):
    optimizer = torch.optim.SGD(model.parameters())
    for _ in range(steps):
        optimizer.zero_grad()
        model(torch.randn(4, WIDTH, device="cuda")).sum().backward()
        optimizer.step()


def tensor_parallel(model):
    plan = {"0": parallel.ColwiseParallel(), "1": parallel.RowwiseParallel()}
    return parallel.parallelize_module(model, dist.init_device_mesh("cuda", (8,)), plan)


WRAPPERS = {
    "ddp": (nn.parallel.DistributedDataParallel, "all_reduce", WEIGHT_BYTES),
    "fsdp1": (fsdp.FullyShardedDataParallel, "reduce_scatter", WEIGHT_BYTES),
    "fsdp1_offload": (
        lambda model: fsdp.FullyShardedDataParallel(model, cpu_offload=fsdp.CPUOffload(True)),
        "reduce_scatter",
        WEIGHT_BYTES,
    ),
    "fsdp2": (fsdp.fully_shard, "reduce_scatter", WEIGHT_BYTES),
    "fsdp2_offload": (
        lambda model: fsdp.fully_shard(model, offload_policy=fsdp.CPUOffloadPolicy()),
        "reduce_scatter",
        WEIGHT_BYTES,
    ),
    "tensor": (tensor_parallel, "all_reduce", 4 * 4 * WIDTH),
}


@pytest.mark.parametrize("name", WRAPPERS)
def test_a_job_trains_and_its_bytes_are_counted(name):
    wrap, collective, nbytes = WRAPPERS[name]
    with dry_run() as run:
        dist.init_process_group("nccl", rank=3, world_size=8)
        assert (dist.get_backend(), dist.get_rank()) == ("nccl", 3)
        train(wrap(layers()))
    assert not dist.is_initialized()
    assert {each.name: each.bytes for each in run.collectives}[collective] == 3 * nbytes
    assert run.flops == 3 * 5 * 2 * 4 * WIDTH**2 // (8 if name == "tensor" else 1)


def test_the_shards_of_fsdp2_are_known_for_what_they_are():
    with dry_run() as run:
        dist.init_process_group("nccl", rank=0, world_size=8)
        model = fsdp.fully_shard(layers())
        optimizer = torch.optim.Adam(model.parameters())
        model(torch.randn(4, WIDTH, device="cuda")).sum().backward()
        optimizer.step()
        live = run.memory("cuda").live
    shard = WEIGHT_BYTES // 8
    assert (live.parameters, live.gradients, live.optimizer_state) == (shard, shard, 2 * shard)


def test_the_results_of_collectives_are_freed():
    with dry_run():
        dist.init_process_group("nccl", rank=0, world_size=8)
        model, levels = tensor_parallel(layers()), []
        for _ in range(3):
            train(model, steps=1)
            levels.append(torch.cuda.memory_allocated())
    assert levels[1] == levels[2]


@pytest.fixture
def fake_group():
    dist.init_process_group("fake", rank=0, world_size=8)
    yield
    dist.destroy_process_group()


@pytest.mark.parametrize("name", WRAPPERS)
def test_a_job_trains_in_a_plain_mode(fake_group, name):
    with FakeMode():
        model = WRAPPERS[name][0](layers())
        train(model)
        assert all(parameter.grad is not None for parameter in model.parameters())


def test_a_plain_mode_knows_nothing_of_other_ranks(fake_group):
    with FakeMode():
        sent, summed = torch.ones(1), torch.ones(1)
        dist.broadcast(sent, src=0)
        dist.all_reduce(summed)
        assert sent.item() == 1
        with pytest.raises(DataDependentError):
            summed.item()


def test_only_a_single_integer_keeps_its_value_through_recv():
    with dry_run() as run:
        dist.init_process_group("gloo", rank=1, world_size=4)
        flag, number, pair = torch.tensor([0]), torch.tensor([0.0]), torch.tensor([0, 0])
        for buffer in flag, number, pair:
            dist.recv(buffer, src=0)
        assert (flag.item(), number.item(), pair.tolist()) == (0, 1, [1, 1])
    assert any("keep the value of its buffer" in note for note in run.notes)


def test_a_dry_run_assumes_that_all_ranks_are_alike():
    with dry_run() as run:
        dist.init_process_group("nccl", rank=1, world_size=4)
        count, objects = torch.tensor([5], device="cuda"), [None] * 4
        dist.all_reduce(count)
        dist.all_gather_object(objects, {"step": 7})
        assert (count.item(), objects) == (20, [{"step": 7}] * 4)

        own = ["settings"]
        dist.broadcast_object_list(own, src=0)
        received = torch.empty(4, dtype=torch.long, device="cuda")
        dist.all_to_all_single(received, torch.tensor([1, 2, 3, 4], device="cuda"))
        dist.barrier(dist.new_group([0, 1], backend="gloo"))
        assert (own, received.tolist()) == (["settings"], [2] * 4)
        counts = torch.tensor([1, 2, 3, 4], device="cuda")
        assert (
            functional.all_to_all_single(counts, None, None, dist.group.WORLD).tolist() == [2] * 4
        )
    assert any("every rank is assumed" in note for note in run.notes)
