"""Runs `faux infer`, and puts real tensors in the terms of its JSON."""

import json
import os
import subprocess

import torch
from torch.utils._pytree import tree_leaves

FAUX = os.environ.get("FAUX_COMMAND", "cli/faux")


def infer(*arguments):
    command = [FAUX, "infer", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, errors="replace", check=False)


def inferred(*arguments):
    done = infer(*arguments, "--json")
    assert done.returncode == 0, done.stderr + done.stdout[-3000:]
    return json.loads(done.stdout)


def input_flags(names, tensors):
    return [f"--input={name}={list(t.shape)}" for name, t in zip(names, tensors, strict=True)]


def layouts(entries):
    fields = ("size", "stride", "offset", "dtype", "device")
    return [[e[f] for f in fields] if e["kind"] == "tensor" else e["value"] for e in entries]


def real_layouts(results):
    def of(t):
        dtype = str(t.dtype).removeprefix("torch.")
        return [list(t.shape), list(t.stride()), t.storage_offset(), dtype, str(t.device)]

    return [of(each) if isinstance(each, torch.Tensor) else each for each in tree_leaves(results)]
