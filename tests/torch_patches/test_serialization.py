import copy
import io
import pickle

import pytest
import torch
from torch import nn

import fauxtensor
from fauxtensor import DataDependentError, FakeMode, is_fake


def checkpoint(device="cpu"):
    base = torch.ones(600, 40, device=device)
    return {
        "base": base,
        "part": base[2:].t(),
        "tied": base,
        "conj": torch.ones(3, dtype=torch.complex64, device=device).conj(),
        "weight": nn.Parameter(torch.ones(2, device=device)),
        "steps": torch.arange(3, device=device),
    }


def metadata(tensors):
    storages = [tensor.untyped_storage() for tensor in tensors.values()]
    return [
        (type(t), t.dtype, t.shape, t.stride(), t.storage_offset(), t.is_conj(), t.requires_grad)
        for t in tensors.values()
    ], [storages.index(storage) for storage in storages]


@pytest.mark.parametrize("device", ["cpu", "cuda:3"])
@pytest.mark.parametrize("way", ["zip", "mmap", "legacy"])
def test_a_real_checkpoint_loads_as_fake_tensors(tmp_path, way, device):
    path = tmp_path / "real.pt"
    torch.save(checkpoint(), path, _use_new_zipfile_serialization=way != "legacy")
    with FakeMode():
        loaded = torch.load(
            path, map_location=device, mmap=way == "mmap", weights_only=way != "legacy"
        )
    assert metadata(loaded) == metadata(checkpoint())
    assert {(is_fake(t), str(t.device)) for t in loaded.values()} == {(True, device)}
    assert loaded["steps"].tolist() == [0, 1, 2]
    with pytest.raises(DataDependentError):
        loaded["base"][0, 0].item()


def test_large_weights_are_not_read():
    class Counted(io.BytesIO):
        count = 0

        def readinto(self, buffer):
            self.count += len(buffer)
            return super().readinto(buffer)

    file = Counted()
    torch.save(torch.zeros(1 << 20), file)
    file.seek(0)
    with FakeMode():
        assert torch.load(file).shape == (1 << 20,)
    assert 0 < file.count < 1 << 17


def test_a_legacy_file_that_is_cut_short_is_an_error():
    file = io.BytesIO()
    torch.save(torch.zeros(1 << 16), file, _use_new_zipfile_serialization=False)
    with FakeMode(), pytest.raises(RuntimeError, match="ends within a record"):
        torch.load(io.BytesIO(file.getvalue()[:-4]), weights_only=False)


def saved_and_loaded(value, **options):
    file = io.BytesIO()
    torch.save(value, file)
    file.seek(0)
    return torch.load(file, **options)


@pytest.mark.parametrize(
    "round_trip", [saved_and_loaded, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_fake_tensors_come_back_as_fake_tensors(round_trip):
    with FakeMode():
        original = checkpoint("cuda")
        del original["conj"]
        inside = round_trip(original)
    for loaded in inside, round_trip(original):
        assert metadata(loaded) == metadata(original)
        assert all(is_fake(tensor) and tensor.is_cuda for tensor in loaded.values())
        assert loaded["steps"].tolist() == [0, 1, 2]
        assert loaded["base"].untyped_storage() is not original["base"].untyped_storage()


def test_saved_fake_tensors_follow_map_location():
    with FakeMode():
        original = checkpoint("cuda")
    loaded = saved_and_loaded(original, map_location="cpu")
    assert metadata(loaded) == metadata(original)
    assert all(is_fake(tensor) and tensor.is_cpu for tensor in loaded.values())


# torch.arange(3, device="cuda")[1:]
VERSION_1 = (
    "cfauxtensor._pickling\nrebuild_tensor\n(cfauxtensor._pickling\nrebuild_storage\n"
    f"(I1\nI24\nVcuda:0\nV{'00' * 8}01{'00' * 7}02{'00' * 7}\ntRctorch\nint64\n"
    "(I1\n(I2\nt(I1\ntt(I00\nI00\nI00\nttR."
).encode()


def test_version_1_opens_and_a_later_one_is_named():
    tensor = pickle.loads(VERSION_1)
    assert (repr(tensor), tensor.tolist()) == ("fake int64[2]{offset=1, device=cuda:0}", [1, 2])
    with pytest.raises(ValueError, match="version 2"):
        pickle.loads(VERSION_1.replace(b"(I1\nI24", b"(I2\nI24"))


def test_a_shallow_copy_shares_the_storage():
    with FakeMode():
        x = torch.ones(4)
    assert is_fake(copy.copy(x)) and copy.copy(x).untyped_storage() is x.untyped_storage()


def test_fake_tensors_do_not_pass_for_real_weights():
    with FakeMode():
        fake = nn.Linear(2, 2).state_dict()
    real = nn.Linear(2, 2)
    before = real.weight.tolist()
    with pytest.raises(RuntimeError, match="is real, among fake tensors"):
        real.load_state_dict(saved_and_loaded(fake))
    assert real.weight.tolist() == before


def test_saving_never_replaces_real_data(tmp_path):
    real, fake = tmp_path / "real.pt", tmp_path / "fake.pt"
    torch.save(torch.ones(2), real)
    before = real.read_bytes()
    symbols = fauxtensor.Symbols()
    with FakeMode(symbols=symbols):
        with pytest.raises(DataDependentError, match=r"would replace .*real\.pt"):
            torch.save({"deep": [nn.Linear(2, 2)]}, real)
        torch.save(torch.empty(3), fake)
        torch.save(torch.empty(4), fake)
        with pytest.raises(fauxtensor.UnsupportedOperatorError, match="symbols"):
            torch.save(torch.empty(symbols.new("n", hint=5)), fake)
    assert real.read_bytes() == before
    assert torch.load(fake).shape == (4,)
    torch.save(torch.zeros(1), real)
    assert torch.load(real).tolist() == [0]


def test_a_data_loader_gets_pinned_batches_from_its_workers():
    with FakeMode():
        samples = torch.utils.data.TensorDataset(torch.empty(6, 3), torch.arange(6))
        loader = torch.utils.data.DataLoader(
            samples, batch_size=4, num_workers=1, pin_memory=True, timeout=60
        )
        batches = [(len(x), is_fake(x), x.is_pinned(), y.tolist()) for x, y in loader]
    assert batches == [(4, True, True, [0, 1, 2, 3]), (2, True, True, [4, 5])]
