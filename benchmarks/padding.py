"""Compares Faux's rule for padding a compiled product with what Inductor's benchmark chooses.

--record runs that benchmark on a GPU.
"""

import argparse
import importlib
import json
import pathlib
import random
from collections.abc import Iterator
from typing import Any
from unittest import mock

import torch
from torch._inductor.fx_passes import pad_mm

RECORD = pathlib.Path(__file__).with_suffix(".json")
# The dtype, the three sizes, whether each operand is transposed, and whether its padding is free.
Product = tuple[str, list[int], list[bool], bool]


def products() -> Iterator[Product]:
    draw = random.Random(0)
    for _ in range(160):
        sizes = [draw.choice([256, 768, 2048, 4096, 16384]) for _ in range(3)]
        sizes[draw.randrange(3)] = draw.choice([197, 1001, 1002, 1004, 4095, 30522, 50257])
        dtype = draw.choice(["bfloat16", "bfloat16", "float16", "float32", "tf32"])
        if sorted(sizes)[1] < 16384:
            yield dtype, sizes, [draw.random() < 0.5 for _ in range(2)], draw.random() < 0.5


def is_padded(product: Product) -> bool:
    name, (rows, inner, columns), transposed, is_free = product
    torch.backends.cuda.matmul.allow_tf32 = name == "tf32"
    options: dict[str, Any] = {"dtype": getattr(torch, name, torch.float32), "device": "cuda"}
    operands = [
        torch.randn(sizes[::-1], **options).t() if flag else torch.randn(sizes, **options)
        for sizes, flag in zip([(rows, inner), (inner, columns)], transposed, strict=True)
    ]

    def pads_for_free(_match: object, operand: str) -> bool:
        return is_free and operand == "mat1" and not transposed[0]

    with mock.patch.object(pad_mm, "should_exclude_padding_time", pads_for_free):
        return bool(
            pad_mm.should_pad(mock.MagicMock(), operands[0], operands[1], torch.ops.aten.mm)
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--record", action="store_true")
    if parser.parse_args().record:
        RECORD.write_text(json.dumps([int(is_padded(each)) for each in products()]) + "\n")
        return
    real = json.loads(RECORD.read_text())
    with importlib.import_module("fauxtensor").dry_run("h200"):
        same = sum(is_padded(each) == padded for each, padded in zip(products(), real, strict=True))
    print(f"The rule agrees on {same} of {len(real)} products, of which the GPU pads {sum(real)}.")


if __name__ == "__main__":
    main()
