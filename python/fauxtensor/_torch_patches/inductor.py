"""Lets Inductor compile for fake tensors. Its wrapper runs on them, and skips each launch."""

import contextlib
import functools
import importlib
import os
from collections.abc import Sequence
from typing import Any, NoReturn
from unittest import mock

import torch

from fauxtensor._core.diversions import Function, divert_after_import
from fauxtensor._core.errors import UnsupportedOperatorError
from fauxtensor._core.profile import compiling
from fauxtensor._torch_patches import (
    compiler_caches,
    cuda_graphs,
    inductor_choices,
    launches,
    triton_checks,
    triton_launches,
)
from fauxtensor._torch_release import RELEASE

Sizes = Sequence[int]


def _call_instead(
    function: Function, _original: Function, /, *args: object, **kwargs: object
) -> object:
    return function(*args, **kwargs)


def _compile_graph(original: Function, /, *args: object, **kwargs: object) -> object:
    """A backward graph is compiled when it first runs, outside Dynamo."""
    compiler_caches.forget_real_answers()
    with compiling:
        return original(*args, **kwargs)


class _Checked(BaseException):
    """It ends Triton's work, and no handler of Inductor's takes it for a failure."""


def _check_and_stop(source: Any, target: object, options: object) -> NoReturn:
    triton_checks.check_source(source, target, options)
    raise _Checked


def _check_users_kernel(name: str, source: str) -> None:
    """Inductor's own are valid, and a check would take up to seconds for each."""
    modules = importlib.import_module("torch._inductor.codecache").PyCodeCache
    # A kernel's module names the cache's folder in the environment.
    with (
        mock.patch.dict(os.environ),
        mock.patch("triton.compile", _check_and_stop),
        contextlib.suppress(_Checked),
    ):
        kernel = getattr(modules.load(source), name)
        triton_checks.first_that_fits(kernel.configs, kernel._precompile_config)


def _trace_kernel(original: Function, /, *args: object, **kwargs: object) -> object:
    jit = importlib.import_module("triton.runtime.jit")
    specialize = jit.native_specialize_impl

    def with_address(backend: object, value: object, *flags: object) -> object:
        return specialize(backend, triton_launches.with_address(value), *flags)

    with mock.patch.object(jit, "native_specialize_impl", with_address):
        return original(*args, **kwargs)


def _triton_kernel(_pool: object, name: str, source: str, device_str: str = "cuda") -> object:
    if "triton_heuristics.user_autotune(" in source:
        _check_users_kernel(name, source)
    return launches.SkippedKernel(name, source)


def _cpp_kernel(_pool: object, argtypes: Sequence[str], _source: str) -> Function:
    def run(*args: object) -> None:
        pairs = list(zip(argtypes, args, strict=True))
        inputs = [value for kind, value in pairs if kind.startswith("const")]
        launches.launch(inputs, [value for kind, value in pairs if not kind.startswith("const")])

    return run


def _refuse_cpp_wrapper(*_args: object, **_kwargs: object) -> NoReturn:
    raise UnsupportedOperatorError("Inductor's C++ wrapper cannot run on fake tensors")


def _allocator_for(device: str, pin_memory: bool = False) -> Function:
    def allocate(sizes: Sizes, strides: Sizes, dtype: torch.dtype) -> torch.Tensor:
        with torch._C.DisableTorchFunction():
            return torch.empty_strided(
                sizes, strides, dtype=dtype, device=device, pin_memory=pin_memory
            )

    return allocate


def _reinterpret(tensor: torch.Tensor, sizes: Sizes, strides: Sizes, offset: int = 0) -> object:
    with torch._C._AutoDispatchBelowADInplaceOrView():
        return tensor.as_strided(sizes, strides, tensor.storage_offset() + offset)


def _copy_if_misaligned(value: object) -> object:
    if isinstance(value, torch.Tensor) and value.data_ptr() % 16:
        return torch._prims_common.clone_preserve_strides(value)
    return value


_STAND_INS: dict[str, Function] = {
    "_inductor.async_compile:AsyncCompile.triton": _triton_kernel,
    "_inductor.async_compile:AsyncCompile.cpp_pybinding": _cpp_kernel,
    # They would start processes, for kernels that nobody compiles.
    "_inductor.async_compile:get_compile_threads": lambda: 1,
    "_inductor.async_compile:maybe_warm_pool": lambda: None,
    "_inductor.runtime.triton_helpers:set_driver_to_gpu": lambda: None,
    "_inductor.graph:GraphLowering.codegen_with_cpp_wrapper": _refuse_cpp_wrapper,
    "_inductor.cudagraph_trees:cudagraphify_impl": cuda_graphs.CompiledGraph,
    "_inductor.fx_passes.pad_mm:should_pad": inductor_choices.should_pad,
    # These pass by the dispatcher.
    "_C._dynamo.guards:_empty_strided_cpu": _allocator_for("cpu"),
    "_C._dynamo.guards:_empty_strided_cpu_pinned": _allocator_for("cpu", pin_memory=True),
    "_C._dynamo.guards:_empty_strided_cuda": _allocator_for("cuda"),
    "_C._dynamo.guards:_reinterpret_tensor": _reinterpret,
}
if RELEASE >= (2, 14):
    _STAND_INS["_C._dynamo.guards:copy_if_misaligned"] = _copy_if_misaligned
for _target, _function in _STAND_INS.items():
    divert_after_import(f"torch.{_target}", functools.partial(_call_instead, _function))
divert_after_import("torch._higher_order_ops.triton_kernel_wrap:generate_ttir", _trace_kernel)
divert_after_import("torch._inductor.compile_fx:compile_fx_inner", _compile_graph)
divert_after_import(
    "torch._inductor.select_algorithm:AlgorithmSelectorCache.__call__",
    inductor_choices.choose_kernel,
)
