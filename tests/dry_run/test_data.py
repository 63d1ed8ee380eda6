"""A job's data keeps its values, and an assumption that may set a size takes the worst case."""

import io

import numpy as np
import torch

from fauxtensor import dry_run


def test_saved_labels_are_true(folder):
    torch.save({"labels": torch.arange(50_000) % 7}, "data.pt")
    with dry_run() as run:
        assert torch.load("data.pt")["labels"].cuda().max().item() == 6
    assert run.notes == []


def test_data_that_the_job_caches_stays_true(folder):
    with dry_run():
        torch.save(torch.arange(50_000), "cache.pt")
        assert torch.load("cache.pt").max().item() == 49_999


def test_a_batch_of_many_pieces_stays_true():
    with dry_run():
        assert torch.cat([torch.full((4,), i) for i in range(300)]).max().item() == 299


def test_a_mask_from_numpy_is_true():
    mask = np.arange(4096) < np.full((64, 1), 300)
    with dry_run():
        assert torch.from_numpy(mask.astype(np.int64)).sum(1).max().item() == 300


def test_a_mapped_file_is_true(folder):
    (folder / "bytes").write_bytes(bytes(range(200)))
    with dry_run():
        assert torch.from_file("bytes", size=200, dtype=torch.uint8)[150].item() == 150


def test_draws_on_the_cpu_agree_with_their_sum():
    with dry_run() as run:
        lengths = torch.randint(1, 5, (26,))
        assert len(torch.zeros(int(lengths.sum())).split(lengths.tolist())) == 26
    assert run.notes == []


def test_a_count_takes_the_worst_case_unless_it_counts_nans():
    with dry_run():
        values = torch.randn(8, 100, device="cuda")
        assert (values > 0).sum(1).tolist() == [100] * 8
        assert (values.isnan().sum().item(), values.isinf().sum().item()) == (0, 0)


def test_sparse_gradients_are_as_long_as_they_can_be():
    with dry_run():
        table = torch.nn.EmbeddingBag(1000, 8, mode="sum", sparse=True).cuda()
        for _ in range(2):
            table(torch.tensor([[1, 2, 3]], device="cuda")).sum().backward()
        assert table.weight.grad.coalesce()._nnz() == 6
        torch.optim.SparseAdam(table.parameters()).step()


def test_a_tensor_that_is_filled_through_its_array_is_true():
    with dry_run():
        tokens = torch.empty(1000, dtype=torch.uint8)
        io.BytesIO(bytes([7]) * 1000).readinto(tokens.numpy())
        assert tokens.sum().item() == 7000
