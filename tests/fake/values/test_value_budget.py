"""Known values stay within their budget, by the peak of the process's memory."""

import pathlib
import re

import pytest
import torch

from fauxtensor import DataDependentError, FakeMode

BUDGET_MIB = 256


def status_mib(field):
    text = pathlib.Path("/proc/self/status").read_text()
    return int(re.search(rf"{field}:\s+(\d+)", text)[1]) >> 10


@pytest.fixture(autouse=True)
def within_the_budget():
    pathlib.Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = status_mib("VmRSS")
    yield
    assert status_mib("VmHWM") - before < BUDGET_MIB


def convolve(side, kernel):
    image = torch.ones(1, 1, side, side, dtype=torch.double)
    return torch.conv2d(image, image[..., :kernel, :kernel])[0, 0, 0, 0]


def test_a_kernels_temporaries_count():
    with FakeMode():
        with pytest.raises(DataDependentError, match=f"budget of {BUDGET_MIB} MiB"):
            convolve(600, 21).item()
        assert convolve(100, 21).item() == 441


def test_real_kernels_have_no_budget():
    with FakeMode():
        assert convolve(30, 3).item() == 9
    assert torch.empty(2 * BUDGET_MIB << 20, dtype=torch.uint8).numel() > 0


def test_the_values_that_were_used_longest_ago_give_way():
    with FakeMode():
        count = torch.tensor(7)
        tensors = [torch.full((1 << 20,), i) for i in range(80)]
        for i, tensor in enumerate(tensors):
            assert (tensor[5].item(), tensors[1][0].item()) == (i, 1)
        assert count.item() == 7
        with pytest.raises(DataDependentError, match="forgotten"):
            tensors[0][5].item()


def test_calls_on_one_real_input_share_its_values():
    tokens = torch.arange(1 << 17)
    with FakeMode(allow_real_inputs=True):
        results = [tokens + i for i in range(500)]
        assert [results[0][3].item(), results[-1][3].item()] == [3, 502]
