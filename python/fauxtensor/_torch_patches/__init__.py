"""Lets the Python side of torch work on fake tensors. Importing a module declares its patches."""

from fauxtensor._torch_patches import (  # noqa: F401
    attention_queries,
    checkpoints,
    cuda_graphs,
    cuda_memory,
    data_loaders,
    data_parallel,
    distributed,
    dynamo,
    generators,
    higher_order,
    inductor,
    kept_real,
    layers,
    real_inputs,
    safetensors,
    streams,
    tensor_methods,
    triton_launches,
    weightless,
)
