"""Compares the time of a dry run with what others have published for jobs on many GPUs.

The figures are from the README of foundation-model-stack/fms-fsdp, by IBM (Apache-2.0). Those
without torch.compile are in its commit 99821ec. transformers' Llama stands in for their model.
"""

import dataclasses
import importlib
import sys

import torch
import torch.distributed as dist
from processes import in_new_process
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard

import fauxtensor

llama = importlib.import_module("transformers.models.llama.modeling_llama")

LENGTH = 4096
VOCABULARY = 32000
MOST_ERROR = 0.15
LEAST_WITHIN = 3
# The width, that of the MLP, the layers, the heads, and those of keys.
MODELS = {
    "7B": (4096, 11008, 32, 32, 32),
    "13B": (5120, 13824, 40, 40, 40),
    "34B": (8192, 22016, 48, 64, 8),
    "70B": (8192, 28672, 80, 64, 8),
}
# The ranks, and the network's GB/s for each.
CLUSTERS = {"a100-80gb": (128, 6.25), "h100": (96, 12.5)}


@dataclasses.dataclass
class Job:
    model: str
    gpu: str
    batch: int
    # For each second and GPU.
    tokens: int
    shards_inside_machines: bool = False
    checkpoints: bool = False
    is_compiled: bool = False


JOBS = (
    Job("7B", "a100-80gb", 2, 3760, shards_inside_machines=True),
    Job("13B", "a100-80gb", 1, 1700, shards_inside_machines=True),
    Job("34B", "a100-80gb", 8, 772, checkpoints=True),
    Job("70B", "a100-80gb", 6, 380, checkpoints=True),
    Job("7B", "h100", 2, 7500, shards_inside_machines=True),
    Job("13B", "h100", 1, 3700, shards_inside_machines=True),
    Job("34B", "h100", 8, 1700, checkpoints=True),
    Job("70B", "h100", 6, 850, checkpoints=True),
    Job("7B", "a100-80gb", 2, 4550, shards_inside_machines=True, is_compiled=True),
    Job("7B", "h100", 2, 9600, shards_inside_machines=True, is_compiled=True),
)


def step_seconds(job: Job) -> float:
    ranks, speed = CLUSTERS[job.gpu]
    with fauxtensor.dry_run(job.gpu, network_speed=speed) as run:
        torch.cuda.set_device(0)
        dist.init_process_group("nccl", rank=0, world_size=ranks)
        shape = (ranks // 8, 8) if job.shards_inside_machines else (ranks,)
        mesh = init_device_mesh("cuda", shape, mesh_dim_names=("a", "b")[: len(shape)])
        names = "hidden_size intermediate_size num_hidden_layers num_attention_heads"
        sizes = zip([*names.split(), "num_key_value_heads"], MODELS[job.model], strict=True)
        with torch.device("meta"):
            model = llama.LlamaForCausalLM(llama.LlamaConfig(vocab_size=VOCABULARY, **dict(sizes)))
        if job.checkpoints:
            model.gradient_checkpointing_enable({"use_reentrant": False})
        for layer in model.model.layers if job.is_compiled else ():
            layer.compile()
        for module in *model.model.layers, model:
            fully_shard(module, mesh=mesh, mp_policy=MixedPrecisionPolicy(torch.bfloat16))
        optimizer = torch.optim.AdamW(model.to_empty(device="cuda").train().parameters())
        for _ in range(2):
            tokens = torch.randint(VOCABULARY, (job.batch, LENGTH), device="cuda")
            model(input_ids=tokens, labels=tokens, use_cache=False).loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
            optimizer.step()
            optimizer.zero_grad()
    return run.step_time.seconds


def main() -> int:
    print("| Llama 2 | GPUs | Published step | Faux |\n|---|---|---|---|")
    within = 0
    for job in JOBS:
        real = job.batch * LENGTH / job.tokens
        error = in_new_process(step_seconds, job) / real - 1
        name = job.model + ", compiled" * job.is_compiled
        print(
            f"| {name} | {CLUSTERS[job.gpu][0]} {job.gpu} | {real:.2f} s | {error:+.1%} |",
            flush=True,
        )
        within += abs(error) <= MOST_ERROR
    return int(within < LEAST_WITHIN)


if __name__ == "__main__":
    sys.exit(main())
