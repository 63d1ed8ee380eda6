"""An operator with twelve faults that one contiguous float32 example hides, and who finds them.

./dev python benchmarks/planted_faults.py
"""

import itertools
import time
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._subclasses import CrossRefFakeMode

import fauxtensor

Kernel = Callable[[Tensor, Tensor], Tensor]

library = torch.library.Library("planted", "FRAGMENT")
_numbers = itertools.count()


def define(real: Kernel, fake: Kernel, schema: str = "(Tensor x, Tensor y) -> Tensor") -> Any:
    name = f"op{next(_numbers)}"
    library.define(name + schema)
    for key in ("CPU", "CUDA"):
        library.impl(name, real, key)
    torch.library.register_fake(f"planted::{name}", fake, lib=library)
    return getattr(torch.ops.planted, name).default


def add(x: Tensor, y: Tensor) -> Tensor:
    if x.shape != y.shape:
        raise ValueError("x and y must have one shape")
    return torch.empty_like(x).copy_(x).add_(y)


def fake_add(x: Tensor, y: Tensor) -> Tensor:
    if x.shape != y.shape:
        raise ValueError("x and y must have one shape")
    return torch.empty_like(x)


def wrong_when(condition: Callable[[Tensor], bool], wrong: Callable[[Tensor], Tensor]) -> Kernel:
    return lambda x, y: wrong(fake_add(x, y)) if condition(x) else fake_add(x, y)


def is_channels_last(x: Tensor) -> bool:
    return x.is_contiguous(memory_format=torch.channels_last) and not x.is_contiguous()


def with_backward(fake_of_gradient: Kernel) -> Any:
    op, gradient = define(add, fake_add), define(add, fake_of_gradient)
    torch.library.register_autograd(op, lambda _, g: (gradient(g, g) / 2, g), lib=library)
    return op


def rebased(x: Tensor, _y: Tensor) -> Tensor:
    return x.as_strided(x.shape, x.stride(), 0)


def scribble(x: Tensor, y: Tensor) -> Tensor:
    result = add(x, y)
    y.zero_()
    return result


def per_tile(x: Tensor, _y: Tensor) -> Tensor:
    return x.new_zeros((x.size(0) + 127) // 128)


VIEW = "(Tensor(a) x, Tensor y) -> Tensor(a)"

CORRECT = {
    "functional": define(add, fake_add),
    "with tiles": define(per_tile, per_tile),
    "with a backward pass": with_backward(fake_add),
}

FAULTY = {
    "strides only for channels-last": define(add, wrong_when(is_channels_last, Tensor.contiguous)),
    "dtype only for bfloat16": define(
        add, wrong_when(lambda x: x.dtype == torch.bfloat16, Tensor.float)
    ),
    "shape only when empty": define(add, wrong_when(lambda x: x.numel() == 0, Tensor.flatten)),
    "offset": define(lambda x, _: x[...], rebased, VIEW),
    "view against copy": define(add, lambda x, y: (fake_add(x, y), x[...])[1]),
    "the wrong input aliased": define(lambda x, _: x[...], lambda _, y: y[...], VIEW),
    "undeclared mutation": define(scribble, fake_add),
    "only in backward": with_backward(lambda x, y: fake_add(x, y).double()),
    "shape only past one tile": define(
        per_tile, lambda x, _: x.new_empty(torch.sym_min(x.size(0), 1))
    ),
    "fixes a size": define(per_tile, lambda x, _: x.new_empty((len(x) + 127) // 128)),
    "forgets the device": define(per_tile, lambda x, y: per_tile(x, y).cpu()),
    "a view that does not compile": define(lambda x, _: x[...], lambda x, _: x[...], VIEW),
}


def example() -> tuple[Tensor, Tensor]:
    return torch.rand(2, 3, 4, 5), torch.rand(2, 3, 4, 5)


def raises(check: Callable[[Any], object], op: Any) -> bool:
    try:
        check(op)
    except Exception:
        return True
    return False


def cross_reference(op: Any) -> None:
    with CrossRefFakeMode(only_check_ops_with_meta=False):
        op(*example())


def main() -> None:
    print(f"{'':34}{'opcheck':>9}{'CrossRefFakeMode':>18}{'Faux':>7}{'ms':>6}")
    for name, op in (CORRECT | FAULTY).items():
        peers = [
            raises(lambda op: torch.library.opcheck(op, example()), op),
            raises(cross_reference, op),
        ]
        start = time.perf_counter()
        report = fauxtensor.audit(op, example())
        milliseconds = (time.perf_counter() - start) * 1000
        opcheck, crossref, faux = ("found" if hit else "-" for hit in (*peers, not report.ok))
        label = name if name in FAULTY else f"correct: {name}"
        print(f"{label:34}{opcheck:>9}{crossref:>18}{faux:>7}{milliseconds:6.0f}")
    print(f"\n{fauxtensor.audit(FAULTY['strides only for channels-last'], example())}")


if __name__ == "__main__":
    main()
