"""A probe for each patch of the Python package, which fails if it no longer does its work."""

import concurrent.futures
import copy
import io
import pickle
import socket

import pytest
import torch

import fauxtensor
from fauxtensor import DataDependentError, FakeMode, _engine, is_fake
from fauxtensor._audit import library_audit
from fauxtensor._core import diversions
from fauxtensor._torch_patches import distributed
from fauxtensor._torch_release import RELEASE


def test_symbols_to_python():
    symbols = fauxtensor.Symbols()
    with FakeMode(symbols=symbols):
        assert isinstance(torch.empty(()).item(), torch.SymFloat)
        assert isinstance(torch.empty((), dtype=torch.bool).item(), torch.SymBool)


def test_tensor_methods():
    with FakeMode():
        x = torch.arange(3)
        assert (repr(x), f"{x}") == ("fake int64[3]", "fake int64[3]")
        assert x.tolist() == x.numpy().tolist() == [0, 1, 2]
        assert all(map(is_fake, (copy.deepcopy(x), x.new(2), x.new_tensor([1]))))
        assert isinstance(x, torch.LongTensor)
        for read in (x.data_ptr().__index__, x.__dlpack__):
            with pytest.raises(DataDependentError, match="no data"):
                read()


def test_storage_methods():
    with FakeMode():
        assert torch.UntypedStorage(1 << 50).clone().resize_(3).nbytes() == 3


def test_pickling():
    with FakeMode():
        assert is_fake(pickle.loads(pickle.dumps(torch.empty(1 << 50))))


def test_checkpoints():
    file = io.BytesIO()
    torch.save(torch.ones(2), file)
    with FakeMode():
        assert is_fake(torch.load(io.BytesIO(file.getvalue())))


def test_kept_real():
    with FakeMode():
        torch.set_rng_state(torch.get_rng_state().clone())
        assert len(list(torch.utils.data.RandomSampler(range(9), replacement=True))) == 9


def test_real_inputs():
    layer = torch.nn.Linear(2, 2)
    with FakeMode(allow_real_inputs=True):
        assert layer.half().weight.dtype == torch.half
    assert layer.weight.dtype == torch.float


def test_higher_order():
    with FakeMode():
        x = torch.empty(2)
        assert is_fake(torch.ops.higher_order.cond(x[0] > 0, torch.sin, torch.cos, (x,)))


def test_pytorch_fake_mode():
    with FakeMode(), torch._subclasses.FakeTensorMode():
        assert isinstance(torch.tensor([1.0]) + torch.ones(2), torch._subclasses.FakeTensor)


def test_pytorch_dispatch():
    with fauxtensor.patch_pytorch() as patch, torch._subclasses.FakeTensorMode():
        torch.empty(2).sin()
    assert patch.answered == 2


def test_pytorch_fake_tensor():
    with torch._subclasses.FakeTensorMode():
        theirs = torch.empty(2, device="cuda")
        with fauxtensor.patch_pytorch():
            ours = torch.empty(2, device="cuda")
    assert vars(ours) == vars(theirs)
    assert torch._C._dispatch_keys(ours) == torch._C._dispatch_keys(theirs)


def test_direct_python_calls():
    library_audit.start(["collected"], "faux")
    try:

        @torch.library.custom_op("collected::twice", mutates_args=())
        def twice(x: torch.Tensor) -> torch.Tensor:
            return 2 * x

        twice(torch.ones(2))
    finally:
        collected = _engine.stop_collecting()
    assert "collected::twice" in collected


def test_export_weights():
    file = io.BytesIO()
    with FakeMode():
        layer = torch.nn.Linear(1 << 10, 1 << 10)
        torch.export.save(torch.export.export(layer, (torch.empty(1 << 10),)), file)
    assert 0 < len(file.getvalue()) < 1 << 16


def test_inference_mode():
    mode = FakeMode()
    with torch.inference_mode():
        mode.__enter__()
    try:
        assert is_fake(torch.ones(1))
    finally:
        mode.__exit__(None, None, None)


def test_nested_encoder():
    encoder = torch.nn.TransformerEncoder(
        torch.nn.TransformerEncoderLayer(4, 2, 4, batch_first=True), 1
    )
    with FakeMode():
        assert not encoder.use_nested_tensor
    assert encoder.use_nested_tensor


def test_pinning_thread():
    with FakeMode():
        loader = torch.utils.data.DataLoader(range(2), num_workers=1, pin_memory=True, timeout=60)
        assert [batch.is_pinned() for batch in loader] == [True, True]


def test_process_groups():
    with fauxtensor.dry_run():
        torch.distributed.init_process_group("nccl", rank=5, world_size=4096)
        assert torch.distributed.new_group([4, 5], backend="gloo").size() == 2


def test_mesh_ranks():
    with fauxtensor.dry_run():
        torch.distributed.init_process_group("nccl", rank=5, world_size=64)
        torch.cuda.set_device(5)
        mesh = torch.distributed.init_device_mesh("cuda", (8, 8), mesh_dim_names=("a", "b"))
        mesh._concatenate([mesh["a"], mesh["b"]])
        before = distributed._remembered.cache_info().hits
        assert mesh._concatenate([mesh["a"], mesh["b"]]).mesh.flatten().tolist() == [*range(64)]
        # From 2.13 on, PyTorch no longer lists the ranks for this.
        lists_ranks = RELEASE < (2, 13)
        assert (distributed._remembered.cache_info().hits > before) == lists_ranks
    assert distributed._remembered.cache_info().currsize == 0


def test_data_parallel():
    with fauxtensor.dry_run():
        torch.distributed.init_process_group("nccl", rank=0, world_size=2)
        model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(2, 2).cuda())
        for _ in range(2):
            model(torch.ones(2, device="cuda")).sum().backward()
        assert model._has_rebuilt_buckets


def test_dry_run():
    with fauxtensor.dry_run():
        assert is_fake(torch.compile(lambda x: x + 1)(torch.ones(2, device="cuda")))


def test_members():
    with fauxtensor.dry_run(), concurrent.futures.ThreadPoolExecutor() as pool:
        assert is_fake(pool.submit(torch.ones, 2).result())


def test_launchers():
    with fauxtensor.dry_run() as run:
        torch.multiprocessing.start_processes(
            lambda rank: torch.distributed.init_process_group(rank=rank, world_size=2),
            nprocs=2,
            start_method="fork",
        )
    assert any("the others are simulated" in note for note in run.notes)


def test_refusals():
    with fauxtensor.dry_run(), pytest.raises(OSError, match="network=True"):
        socket.create_connection(("127.0.0.1", 9))


def test_cuda_functions():
    with FakeMode(cuda="sm_86"):
        assert torch.cuda.is_available()
        assert torch.cuda.get_device_capability() == (8, 6)


def test_python_backward():
    with FakeMode():
        weight = torch.empty(2, device="cuda", requires_grad=True)
        loss = weight.sum()
    loss.backward()
    assert is_fake(weight.grad)


def test_python_flatten():
    with FakeMode():
        gru = torch.nn.GRU(4, 8).cuda()
        assert gru.weight_ih_l0.untyped_storage() is gru.bias_hh_l0.untyped_storage()


def test_fake_of_pytorch():
    # The patches of these apply from a stated release on.
    assert hasattr(torch._C, "_is_fake_tensor") == (RELEASE >= (2, 14))
    assert hasattr(torch._C, "_has_storage_data") == (RELEASE >= (2, 16))
    with FakeMode():
        assert not torch._subclasses.fake_tensor.is_fake(torch.empty(2))


def test_lift_on_cpu():
    with FakeMode():
        assert torch.tensor([1, 2], device="cuda").tolist() == [1, 2]


def test_lazy_cuda_init():
    with FakeMode():
        torch.empty(2, device="cuda")
    if torch.cuda.is_available():
        assert torch.ones(2, device="cuda").sum().item() == 2
    else:
        with pytest.raises((AssertionError, RuntimeError), match=r"NVIDIA|with CUDA|No CUDA"):
            torch.empty(2, device="cuda")


def test_fake_kernel_registry():
    @torch.library.custom_op("patches::some", mutates_args=())
    def some(x: torch.Tensor) -> torch.Tensor:
        return x[x > 0]

    some.register_fake(lambda x: x.new_empty(torch.library.get_ctx().new_dynamic_size(max=9)))
    with FakeMode(size_hint="upper_bound"):
        assert some(torch.empty(4)).shape == (9,)


def test_a_missing_attribute_is_an_error_at_each_try(monkeypatch):
    monkeypatch.setattr(diversions, "_declared", [])
    diversions.divert(diversions.When.ALWAYS, "torch.cuda:no_such")(print)
    for _ in range(2):
        with pytest.raises(RuntimeError, match=r"patch of torch\.cuda:no_such.*does not exist"):
            FakeMode()
