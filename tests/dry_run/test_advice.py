"""A job that follows the advice fits, and saves what the advice has said."""

import re

import pytest
import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.fsdp import fully_shard
from torch.utils.checkpoint import checkpoint

from fauxtensor import dry_run


class Stack(nn.Module):
    def __init__(self, width, depth, checkpoints):
        super().__init__()
        self.checkpoints = checkpoints
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(width, width // 64, 4 * width, 0, batch_first=True)
            for _ in range(depth)
        )

    def forward(self, x):
        for layer in self.layers:
            x = checkpoint(layer, x, use_reentrant=False) if self.checkpoints else layer(x)
        return x.square().mean()


class Adam(torch.optim.Optimizer):
    """With the memory of Adam, and its state in any dtype."""

    def step(self):
        for each in self.param_groups[0]["params"]:
            for name in "mean", "variance":
                if name not in self.state[each]:
                    self.state[each][name] = torch.zeros_like(each, dtype=self.defaults["dtype"])
                self.state[each][name].add_(each.grad)


def train(gpu, width, depth, batch, change=""):
    change = change.lower()
    gpu = change.partition("use the gpu ")[2] or gpu
    dtype = torch.bfloat16 if "weights in bfloat16" in change else torch.float
    with dry_run(gpu) as run:
        with torch.device("meta"):
            model = Stack(width, depth, "checkpoint" in change).to(dtype)
        if ranks := re.search(r"over (\d+) ranks", change):
            dist.init_process_group("nccl", rank=0, world_size=int(ranks[1]))
            for module in *model.layers, model:
                fully_shard(module)
        state = torch.bfloat16 if "state in 16" in change else dtype
        optimizer = Adam(model.to_empty(device="cuda").parameters(), {"dtype": state})
        for _ in range(2):
            model(torch.randn(batch, 1024, width, dtype=dtype, device="cuda")).backward()
            optimizer.step()
            optimizer.zero_grad()
    return run


@pytest.mark.parametrize(
    ("job", "first"),
    [
        (("l4", 1024, 16, 32), "Checkpoint"),
        (("l4", 4096, 8, 1), "Create the weights"),
        (("a100-40gb", 4096, 20, 1), "Create the weights"),
        (("h100", 8192, 24, 1), "Shard each layer over"),
        (("l4", 2048, 32, 12), "Create the weights in bfloat16, and checkpoint"),
    ],
)
def test_following_it_makes_the_job_fit(job, first):
    before = train(*job)
    assert not before.fits
    assert before.advice[0].change.startswith(first)
    assert len(before.advice) <= 3
    for advice in before.advice:
        after = train(*job, advice.change)
        assert after.fits, advice.text
        assert advice.text in str(before)
        saved = before.peak_bytes("cuda") - after.peak_bytes("cuda")
        if advice.change.startswith("Use the GPU"):
            # Only its workspaces differ.
            saved = 0
        assert advice.saved_bytes == pytest.approx(saved, rel=0.1), advice.text


def fragment():
    def take(gibs):
        return torch.empty(int(gibs * 2**30), dtype=torch.uint8, device="cuda")

    take(12)
    return take(0.5), take(14)


def test_gaps_call_for_expandable_segments(monkeypatch):
    with dry_run("l4") as before:
        fragment()
    monkeypatch.setenv(*before.advice[0].change.removeprefix("Set ").split("="))
    with dry_run("l4") as after:
        fragment()
    assert (before.fits, after.fits, after.advice) == (False, True, [])
    saved = before.peak_reserved_bytes("cuda") - after.peak_reserved_bytes("cuda")
    assert before.advice[0].saved_bytes == pytest.approx(saved, rel=0.1)
