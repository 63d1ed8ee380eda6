"""What a simulated NCCL group checks, and the memory that it takes."""

import contextlib

import pytest
import torch
import torch.distributed as dist

from fauxtensor import dry_run

MIB = 1 << 20


@contextlib.contextmanager
def four_ranks(backend="nccl", **options):
    with dry_run() as run:
        dist.init_process_group(backend, rank=0, world_size=4, **options)
        yield run


def ones(*sizes, **options):
    return torch.ones(*sizes, device="cuda", **options)


def mibs(count):
    return ones(count * MIB, dtype=torch.uint8)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: dist.all_reduce(torch.ones(3)), r"nccl cannot take float32\[3\]"),
        (lambda: dist.broadcast(ones(4, 4)[:, 0], 0), "must be contiguous"),
        (lambda: dist.all_reduce(ones(4, 4).t()), "must be contiguous"),
        (lambda: dist.all_reduce(ones(4, dtype=torch.int16)), "no type"),
        (lambda: dist.all_reduce(ones(4, dtype=torch.int32), dist.ReduceOp.BOR), "BOR"),
        (lambda: dist.all_gather_into_tensor(ones(16).half(), ones(4)), "one dtype"),
        (lambda: dist.reduce_scatter_tensor(ones(4), ones(12)), "4 times"),
        (lambda: dist.all_to_all_single(ones(6), ones(6)), "no 4 parts"),
    ],
)
def test_it_refuses_what_nccl_refuses(call, message):
    with four_ranks(), pytest.raises((RuntimeError, ValueError, TypeError), match=message):
        call()


def test_each_device_has_its_own_back_end():
    with four_ranks("cpu:gloo,cuda:nccl"):
        dist.all_reduce(torch.ones(3, dtype=torch.int32), dist.ReduceOp.BOR)
        assert dist.get_backend(dist.new_group(backend="gloo")) == "gloo"


def test_a_list_takes_a_flat_copy():
    with four_ranks():
        dist.all_gather([mibs(16) for _ in range(4)], mibs(16))
        assert torch.cuda.max_memory_allocated() == 9 * 16 * MIB


def test_an_input_is_held_until_the_program_waits():
    with four_ranks():
        whole = mibs(64)
        work = dist.all_gather_into_tensor(whole, mibs(16), async_op=True)
        assert torch.cuda.memory_allocated() == 80 * MIB
        work.wait()
        assert torch.cuda.memory_allocated() == 64 * MIB


def test_communicators_and_peers_take_memory_once():
    with four_ranks():
        flag, free = ones(4), [torch.cuda.mem_get_info()[0]]
        for call in dist.all_reduce, dist.all_reduce, lambda each: dist.send(each, 1):
            call(flag)
            free.append(torch.cuda.mem_get_info()[0])
    assert [(free[i] - free[i + 1]) // MIB for i in range(3)] == [558 + 288 + 256, 0, 384]


@pytest.mark.parametrize("option", ["find_unused_parameters", "static_graph"])
def test_ddp_tracks_its_parameters(option):
    with four_ranks():
        layer = torch.nn.Linear(4, 4).cuda()
        layer.unused = torch.nn.Parameter(ones(2))
        model = torch.nn.parallel.DistributedDataParallel(layer, **{option: True})
        for _ in range(3):
            model(ones(4)).sum().backward()
        assert (layer.weight.grad.shape, layer.unused.grad) == ((4, 4), None)


def test_objects_stores_and_split_groups_work():
    with four_ranks(device_id=torch.device("cuda", 0)):
        gathered, own = [None] * 4, [None]
        dist.all_gather_object(gathered, "x" * 9 * MIB)
        dist.scatter_object_list(own, ["a", "b", "c", "d"], src=0)
        assert (len(gathered[3]), own) == (9 * MIB, ["a"])
        store = dist.distributed_c10d._get_default_store()
        store.set("key", "value")
        assert store.get("key") == b"value"
        assert dist.split_group(split_ranks=[[0, 1], [2, 3]]).size() == 2
