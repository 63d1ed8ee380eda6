"""Runs layers on a real GPU, and notes how long the kernels of each call took."""

import bisect
import contextlib
import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from unittest import mock

import torch
from torch._C._autograd import DeviceType
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

Run = Callable[[], object]
_MARK = "faux call "
_LAYERS_IN_A_PROFILE = 100
_MORE_THAN_ANY_CACHE = 1 << 28


@dataclasses.dataclass(frozen=True)
class Blank:
    """A tensor without its data."""

    sizes: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: torch.dtype
    device: str
    is_pinned: bool

    @staticmethod
    def of(tensor: torch.Tensor) -> "Blank":
        place = tensor.device.type, tensor.is_cpu and tensor.is_pinned()
        return Blank(tuple(tensor.shape), tensor.stride(), tensor.dtype, *place)

    def made(self) -> torch.Tensor:
        return torch.empty_strided(
            self.sizes,
            self.strides,
            dtype=self.dtype,
            device=self.device,
            pin_memory=self.is_pinned,
        )


@dataclasses.dataclass
class Measured:
    # Of an operator, or of a kernel that Inductor has generated from `source`.
    name: str
    source: str | None
    arguments: tuple[Any, dict[str, Any]]
    allows_tf32: bool
    seconds: float = 0
    launches: int = 0


class _Marker(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.calls: list[Measured] = []

    def _marked(self, name: str, source: str | None, *arguments: Any) -> Any:
        blanks = tree_map_only(torch.Tensor, Blank.of, arguments)
        self.calls.append(Measured(name, source, blanks, torch.backends.cuda.matmul.allow_tf32))
        return torch.profiler.record_function(f"{_MARK}{len(self.calls) - 1}")

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        with self._marked(op.name(), None, args, kwargs or {}):
            return op(*args, **kwargs or {})

    def on_generated_kernels(self) -> contextlib.AbstractContextManager[object]:
        from torch._inductor.runtime.triton_heuristics import CachingAutotuner

        launch: Any = CachingAutotuner.run

        def run(kernel: Any, *args: Any, **options: Any) -> object:
            with self._marked(kernel.fn.__name__, kernel.fn.src, args, {}):
                return launch(kernel, *args, **options)

        return mock.patch.object(CachingAutotuner, "run", run)


def _add_times(calls: list[Measured], events: list[Any]) -> None:
    on_host = [each for each in events if each.device_type() == DeviceType.CPU]
    marks = sorted(
        (each.start_ns(), each.end_ns(), int(each.name().removeprefix(_MARK)))
        for each in on_host
        if each.name().startswith(_MARK)
    )
    launched = {
        e.correlation_id(): e.start_ns()
        for e in on_host
        if e.name().startswith("cu") and "dnn" not in e.name()
    }
    for kernel in events:
        if kernel.device_type() != DeviceType.CUDA or kernel.is_user_annotation():
            continue
        moment = launched.get(kernel.correlation_id(), 0)
        start, end, index = marks[bisect.bisect(marks, (moment,)) - 1]
        if start <= moment <= end:
            calls[index].seconds += kernel.duration_ns() / 1e9
            calls[index].launches += 1


def _run_marked(set_up: Callable[[], Run], marker: _Marker) -> None:
    run = set_up()
    # This compiles, and lets libraries choose their kernels.
    run()
    # In a model, the weights have left the cache when their turn comes.
    torch.zeros(_MORE_THAN_ANY_CACHE, dtype=torch.uint8, device="cuda")
    is_compiled = set_up.__name__.startswith("compiled")
    with marker.on_generated_kernels() if is_compiled else marker:
        run()
    if is_compiled:
        torch.compiler.reset()


def measure(layers: Iterable[Callable[[], Run]], failures: list[str]) -> Iterator[list[Measured]]:
    """A GPU may lack the memory or the kernel for a layer, which `failures` then tells."""
    remaining = iter(layers)
    while some := [*itertools.islice(remaining, _LAYERS_IN_A_PROFILE)]:
        marker = _Marker()
        with torch.autograd.profiler.profile(use_device="cuda", use_kineto=True) as profile:
            for set_up in some:
                try:
                    _run_marked(set_up, marker)
                except RuntimeError as error:
                    failures.append(f"{set_up.__name__}: {str(error).splitlines()[0]}")
        _add_times(marker.calls, profile.kineto_results.events())
        yield [each for each in marker.calls if each.launches > 0]
