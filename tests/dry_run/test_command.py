"""The flags and the verdict of `faux run`."""

import json

TRAINING = """
import argparse, os, torch, torch.distributed as dist
parser = argparse.ArgumentParser()
parser.add_argument("--batch", type=int, default=1)
batch = parser.parse_args().batch
model = torch.nn.Linear(1024, 1024, bias=False).cuda()
if "RANK" in os.environ:
    dist.init_process_group("nccl")
    model = torch.nn.parallel.DistributedDataParallel(model)
optimizer = torch.optim.SGD(model.parameters())
while True:
    # 2 GiB for each of the batch, and as much for the result.
    loss = model(torch.randn(batch << 19, 1024, device="cuda")).sum()
    print("loss", loss.item())
    loss.backward()
    optimizer.step()
"""

PIPELINE = """
import torch, torch.distributed as dist
from torch.distributed.pipelining import PipelineStage, ScheduleGPipe
dist.init_process_group("nccl")
rank = dist.get_rank()
layer = torch.nn.Linear(*((64, 4096), (4096, 4096), (4096, 8))[rank]).cuda()
stage = PipelineStage(layer, rank, 3, torch.device("cuda"))
schedule = ScheduleGPipe(stage, 4, loss_fn=torch.nn.functional.mse_loss)
inputs = [torch.randn(8, 64, device="cuda")] if rank == 0 else []
schedule.step(*inputs, target=torch.randn(8, 8, device="cuda") if rank == 2 else None)
"""


def test_a_script_stops_after_its_steps_and_the_verdict_comes_first(run, tmp_path):
    done = run(TRAINING, "--ranks=16", "--steps=2", "--json=out.json", "--assume=train.py:14=7")
    assert (done.status, done.err.count("loss 7.0")) == (0, 2), done.err
    assert done.out.startswith("Fits on h100.")
    report = json.loads((tmp_path / "out.json").read_text())
    assert report["flops"] == 2 * 2 * 2 * (1 << 19) * 1024**2
    assert {"name": "all_reduce", "calls": 2, "bytes": 8 << 20, "ranks": 16} in report[
        "collectives"
    ]


def test_a_job_that_does_not_fit_exits_with_1(run):
    done = run(TRAINING, "--gpu=t4", "--steps=1", "-m", arguments=["--batch", "4"])
    assert done.status == 1, done.err
    assert done.out.startswith("Does not fit on t4. train.py:13: aten::mm")


def test_the_largest_batch_is_found(run):
    done = run(TRAINING, "--gpu=t4", "--steps=1", "--largest=--batch")
    assert done.out.startswith("The largest that fits is --batch=3. It leaves 1%"), done.err


def test_the_fullest_stage_of_a_pipeline_is_found(run):
    done = run(PIPELINE, "--ranks=3")
    assert "this is rank 1, the fullest of 0, 1, 2" in done.out, done.err


def test_a_script_that_fails_exits_with_2(run):
    done = run("raise KeyError('own')")
    assert (done.status, done.out.startswith("Cannot tell")) == (2, True)
    assert "KeyError: 'own'" in done.err
