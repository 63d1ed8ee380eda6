"""Derives fake kernels for ATen's operators, and tries each on PyTorch's other samples of it."""

import argparse
import collections
import contextlib
import itertools
import re
import statistics
import sys
import time
import warnings
from collections.abc import Callable
from typing import Any
from unittest import mock

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

import fauxtensor

Call = list[Any]
# It stands for a size that depends on values.
DYNAMIC = 1_000_003
MOST_SAMPLES = 60


class Recorder(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.calls: dict[Any, list[Call]] = collections.defaultdict(list)

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        results = op(*args, **(kwargs or {}))
        tensors = [each for each in tree_leaves([args, results]) if torch.is_tensor(each)]
        is_plain = all(each.layout == torch.strided and not each.is_conj() for each in tensors)
        if is_plain and torch.Tag.pointwise not in op.tags and not op._schema.is_mutable:
            rest = op._schema.arguments[len(args) :]
            call = [*args, *((kwargs or {}).get(each.name, each.default_value) for each in rest)]
            if any(map(torch.is_tensor, tree_leaves(args))):
                self.calls[op].append(call)
        return results


def samples() -> dict[Any, list[Call]]:
    from torch.testing._internal.common_methods_invocations import op_db

    recorder = Recorder()
    for info in op_db:
        with contextlib.suppress(Exception):
            for each in itertools.islice(info.sample_inputs("cpu", torch.float), MOST_SAMPLES):
                with recorder:
                    info.op(each.input, *each.args, **each.kwargs)
    return recorder.calls


def function_of(source: str) -> Callable[..., Any]:
    names: dict[str, Any] = {}
    with mock.patch("torch.library.register_fake", lambda _name: lambda function: function):
        exec(source, names)
    function: Callable[..., Any] = names["_"]
    return function


def call_with(op: Any, function: Callable[..., Any], call: Call) -> list[Any]:
    keywords = {a.name: v for a, v in zip(op._schema.arguments, call, strict=True) if a.kwarg_only}
    return tree_leaves(function(*call[: len(call) - len(keywords)], **keywords))


def agrees(real: Any, fake: Any) -> bool:
    if not (torch.is_tensor(real) and torch.is_tensor(fake)):
        return type(real) is type(fake) and fake in (real, DYNAMIC)
    if (real.dim(), real.dtype) != (fake.dim(), fake.dtype):
        return False
    if DYNAMIC in fake.shape:
        return all(b in (a, DYNAMIC) for a, b in zip(real.shape, fake.shape, strict=True))
    moving = [dim for dim in range(real.dim()) if real.size(dim) > 1 and real.numel() > 0]
    return real.shape == fake.shape and all(real.stride(d) == fake.stride(d) for d in moving)


def on_meta(tensor: torch.Tensor) -> torch.Tensor:
    storage = torch.empty(tensor.untyped_storage().nbytes(), dtype=torch.uint8, device="meta")
    layout = tensor.storage_offset(), tensor.shape, tensor.stride()
    return storage.new_empty(0, dtype=tensor.dtype).set_(storage.untyped_storage(), *layout)


def verdict_on(op: Any, kernel: Callable[..., Any], call: Call) -> str:
    context = mock.Mock(new_dynamic_size=lambda: DYNAMIC)
    try:
        real = call_with(op, op, call)
        with mock.patch("torch.library.get_ctx", return_value=context):
            fake = call_with(op, kernel, tree_map_only(torch.Tensor, on_meta, call))
    except (RuntimeError, IndexError):
        return "refused"
    return "right" if len(real) == len(fake) and all(map(agrees, real, fake)) else "wrong"


def smallest_size(call: Call) -> int:
    tensors = [each for each in tree_leaves(call) if torch.is_tensor(each)]
    return min(2, *(min(each.shape, default=1) for each in tensors))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a regular expression for operators' names")
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--seconds", type=float, default=10, help="the limit for one operator")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.manual_seed(0)
    torch.set_num_threads(1)
    chosen = [(op, calls) for op, calls in samples().items() if len(calls) > 2]
    chosen = [each for each in chosen if re.search(options.only, each[0].name())][: options.count]
    total: collections.Counter[str] = collections.Counter()
    seconds = []
    for op, calls in chosen:
        first, second, *others = sorted(calls, key=smallest_size, reverse=True)
        start = time.monotonic()
        try:
            kernel = fauxtensor.derive(op, [first, second], seconds=options.seconds)
        except ValueError as error:
            print(op.name(), error)
            continue
        finally:
            seconds.append(time.monotonic() - start)
        if not kernel.ok:
            print(op.name(), kernel.report.splitlines()[0], flush=True)
            continue
        function = function_of(kernel.python)
        verdicts = [verdict_on(op, function, call) for call in others[: 5 * MOST_SAMPLES]]
        total.update([*verdicts, "derived"])
        print(op.name(), dict(collections.Counter(verdicts)), f"{seconds[-1]:.1f} s", flush=True)
        if "wrong" in verdicts:
            call = others[verdicts.index("wrong")]
            print(tree_map_only(torch.Tensor, lambda t: (t.dtype, t.shape, t.stride()), call))
            print(kernel.python)
    print(f"{len(chosen)} operators: {dict(total)}; median {statistics.median(seconds):.1f} s")
    return int(total["wrong"] > 0)


if __name__ == "__main__":
    sys.exit(main())
