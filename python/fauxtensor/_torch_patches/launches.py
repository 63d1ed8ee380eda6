"""Kernels that are written in Triton, or generated. A launch only tells what it may write."""

import functools
import importlib
import re
from collections.abc import Sequence
from typing import Any, NoReturn

import torch

from fauxtensor import _engine
from fauxtensor._core import diversions
from fauxtensor._core.assuming import assuming_mode
from fauxtensor._core.diversions import When, divert
from fauxtensor._core.errors import UnsupportedOperatorError
from fauxtensor._torch_patches.cuda import index_of, stand_in
from fauxtensor._torch_patches.generated_traffic import Traffic

_LAUNCH = "fauxtensor::launch"


@functools.cache
def _definition() -> object:
    library = torch.library.Library("fauxtensor", "FRAGMENT")
    library.define(
        "launch(Tensor[] inputs, Tensor(a!)[] outputs, float? flops, float[]? traffic) -> ()"
    )
    rule = _engine.register_rule(
        _LAUNCH, lambda _in, _out, flops, _traffic: _engine.note_flops(_LAUNCH, flops)
    )
    return library, rule


def launch(
    inputs: Sequence[object],
    outputs: Sequence[object],
    flops: float | None = None,
    traffic: list[float] | None = None,
) -> None:
    """As an operator, it reaches profiles, known values and a capture."""
    _definition()
    sides = ([*filter(_engine.is_fake_object, side)] for side in (inputs, outputs))
    with torch.no_grad(), torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch():
        torch.ops.fauxtensor.launch.default(*sides, flops, traffic)


def note_uncounted(kernel: str) -> None:
    if (mode := assuming_mode()) is not None:
        mode.note(f"{kernel} is skipped, and its FLOPs are not counted")


def _attention_flops(arguments: dict[str, Any]) -> float:
    """As for the other kernels of attention, all scores count."""
    value = arguments["arg_V"]
    # One tensor in two roles has the later one's name.
    key = arguments.get("arg_K", value)
    query = arguments.get("arg_Q", key)
    scores = query.numel() // max(query.size(-1), 1) * key.size(-2)
    return float(
        2 * scores * (query.size(-1) + value.size(-1)) * (2.5 if "arg_DO" in arguments else 1)
    )


class SkippedKernel:
    """Stands for one that Inductor has generated, or that the user wrote."""

    def __init__(self, name: str, source: str) -> None:
        head = re.search(rf"^def {name}\((.*?)\):$", source, re.M | re.S)
        self._names = (
            [each.partition(":")[0].strip() for each in head[1].split(",")] if head else []
        )
        self._multiplies = "tl.dot(" in source
        self._traffic = None if self._multiplies else Traffic(source)

    def run(self, *args: object, **options: object) -> None:
        named = dict(zip(self._names, args, strict=False))
        inputs = [value for name, value in named.items() if name.startswith("in_ptr")]
        outputs = [value for name, value in named.items() if not name.startswith("in_ptr")]
        outputs += [*args[len(named) :], *options.values()]
        is_attention = "arg_V" in named
        if self._multiplies and not is_attention:
            note_uncounted("a Triton kernel")
        launch(
            inputs,
            outputs,
            _attention_flops(named) if is_attention else None,
            self._traffic.of(named) if self._traffic else None,
        )


class _SkippedCudaKernel:
    """Stands for what torch.cuda._compile_kernel gives."""

    def __init__(self, *_source: object, **_options: object) -> None:
        pass

    def __call__(
        self,
        _grid: object = None,
        _block: object = None,
        args: Any = None,
        *_more: object,
        **_named: object,
    ) -> None:
        note_uncounted("a CUDA kernel")
        launch([], args or ())

    def set_shared_memory_config(self, _nbytes: int) -> None:
        return None


stand_in("cuda:_compile_kernel")(_SkippedCudaKernel)


class _Driver:
    """All that Triton's front end and Inductor ask of one."""

    def __init__(self) -> None:
        self.utils = self

    def get_current_target(self) -> object:
        return importlib.import_module("triton.backends.compiler").GPUTarget(
            "cuda", _engine.device_profile().capability, 32
        )

    def get_current_device(self) -> int:
        return index_of(None)

    def get_current_stream(self, _index: int) -> int:
        return 0

    def get_active_torch_device(self) -> torch.device:
        return torch.device("cuda", index_of(None))

    def get_benchmarker(self) -> None:
        return None

    def get_device_interface(self) -> NoReturn:
        raise UnsupportedOperatorError("Triton's benchmarks need a GPU")

    def get_device_properties(self, index: int) -> dict[str, int]:
        gpu: Any = torch.cuda.get_device_properties(index)
        return {
            "max_shared_mem": gpu.shared_memory_per_block_optin,
            "max_num_regs": gpu.regs_per_multiprocessor,
            "multiprocessor_count": gpu.multi_processor_count,
            "warpSize": gpu.warp_size,
            "mem_clock_rate": gpu.memory_clock_rate,
            "mem_bus_width": gpu.memory_bus_width,
        }


@diversions.after_import("triton")
def _declare_patches() -> None:
    divert(When.IN_FAKE_MODE, "triton.runtime.driver:DriverConfig.active")(lambda *_: _Driver())
