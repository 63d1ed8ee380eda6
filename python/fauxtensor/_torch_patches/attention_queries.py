"""Answers torch.backends.cuda.can_use_flash_attention and its kin for the GPU that is faked."""

import warnings

import torch

from fauxtensor import _engine
from fauxtensor._core.diversions import Function, When, divert


def can_use(backend: str, params: "torch._C._SDPAParams", debug: bool = False) -> bool:
    """`backend` is "flash", "efficient" or "cudnn"."""
    usable = _engine.can_use_attention(
        getattr(_engine.AttentionBackend, backend),
        params.query,
        params.key,
        params.value,
        params.attn_mask,
        params.dropout,
        params.is_causal,
        params.enable_gqa,
    )
    if debug and not usable:
        query, key, value = map(_engine.describe, (params.query, params.key, params.value))
        mask = "" if params.attn_mask is None else f" with {_engine.describe(params.attn_mask)}"
        warnings.warn(
            f"{backend} attention is switched off, or this GPU's does not take the query {query}, "
            f"the key {key} and the value {value}{mask}",
            stacklevel=2,
        )
    return usable


def _declare(backend: str, function: str) -> None:
    @divert(When.IN_FAKE_MODE, f"torch._C:{function}")
    def answer(_original: Function, params: "torch._C._SDPAParams", debug: bool) -> bool:
        return can_use(backend, params, debug)


_declare("flash", "_can_use_flash_attention")
_declare("efficient", "_can_use_mem_efficient_attention")
_declare("cudnn", "_can_use_cudnn_attention")
