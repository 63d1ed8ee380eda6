"""Rules for what Inductor chooses by a benchmark. benchmarks/padding.py checks the first."""

import importlib
from collections.abc import Sequence
from typing import Any

import torch

from fauxtensor._core.diversions import Function

# Padding costs copies, so it pays from so many products for each byte on.
_LEAST_INTENSITY = 125
# A result with short rows is slow enough to pay from so many products on.
_LEAST_PRODUCTS = 1 << 28


def should_pad(
    _match: object, mat1: torch.Tensor, mat2: torch.Tensor, op: object, input: Any = None
) -> bool:
    """Tensor cores are slow on rows that are not aligned to 16 bytes."""
    pad_mm = importlib.import_module("torch._inductor.fx_passes.pad_mm")
    if not pad_mm.can_pad(mat1, mat2, op, input):
        return False
    if torch._inductor.config.force_shape_pad:
        return True
    rows, inner, columns = pad_mm.realize_symbols((*mat1.shape[-2:], mat2.size(-1)))
    strides = [max(pad_mm.realize_symbols(each.stride()[-2:])) for each in (mat1, mat2)]
    is_aligned = all(length * mat1.itemsize % 16 == 0 for length in (*strides, columns))
    has_tensor_cores = mat1.itemsize == 2 or torch.backends.cuda.matmul.fp32_precision == "tf32"
    intensity = rows * inner * columns / (rows * inner + inner * columns + rows * columns)
    has_short_rows = columns * mat1.itemsize % 16 != 0 and columns <= min(rows, inner)
    pays = intensity > _LEAST_INTENSITY * mat1.itemsize or (
        has_short_rows and rows * inner * columns > _LEAST_PRODUCTS
    )
    return has_tensor_cores and not is_aligned and pays


def choose_kernel(
    original: Function, cache: object, name: str, choices: Sequence[object], *args: Any, **more: Any
) -> object:
    """A library's kernel if there is one, and else the first template."""
    extern = importlib.import_module("torch._inductor.select_algorithm").ExternKernelCaller
    ranked = sorted(choices, key=lambda choice: not isinstance(choice, extern))
    return original(cache, name, ranked[:1], *args, **more)
