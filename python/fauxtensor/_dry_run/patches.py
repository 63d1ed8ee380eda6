"""The patches that only a dry run needs. Those of a large module wait for its import."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

from fauxtensor import _engine
from fauxtensor._core import diversions
from fauxtensor._core.diversions import Function, When, divert
from fauxtensor._dry_run import gpus, launchers, programs, ranks, refusals, renames, saving, threads
from fauxtensor._dry_run.imports import AfterImport
from fauxtensor._dry_run.simulation import current_simulation


def _compile(original: Function, /, *args: object, **kwargs: object) -> object:
    if (simulation := current_simulation()) is not None:
        simulation.note("what is compiled runs as eager, which may take more memory")
    return original(*args, **kwargs)


def _launch(original: Function, kernel: object, /, *args: object, **kwargs: object) -> object:
    if (simulation := current_simulation()) is None:
        return original(kernel, *args, **kwargs)
    simulation.note("a Triton kernel is skipped, and its FLOPs are not counted")
    tensors: list[Any] = [*args, *kwargs.values()]
    for tensor in filter(_engine.is_fake_object, tensors):
        _engine.forget_values(tensor)
    return None


def _declare_patches_of_triton() -> None:
    kinds = ("jit:JITFunction", "autotuner:Autotuner")
    divert(When.IN_FAKE_MODE, *(f"triton.runtime.{k}.run" for k in kinds))(_launch)


def _declare_patches_of_torch() -> None:
    divert(When.IN_FAKE_MODE, "torch:compile")(_compile)
    for part in threads, programs, launchers, refusals, renames, gpus, ranks, saving:
        part.declare_patches()


def _once(declare: Callable[[], None]) -> Callable[[], None]:
    declare_once = functools.cache(declare)

    def apply() -> None:
        declare_once()
        diversions.install()

    return apply


_BY_MODULE = {
    "torch": _once(_declare_patches_of_torch),
    "triton.runtime": _once(_declare_patches_of_triton),
    "huggingface_hub.constants": _once(refusals.declare_patch_of_the_hub),
    "safetensors.torch": _once(saving.declare_patch_of_safetensors),
    "torch.distributed.checkpoint": _once(saving.declare_patches_of_distributed_checkpoints),
    "torch.distributed.launcher": _once(launchers.declare_patch_of_torchrun),
}


@contextlib.contextmanager
def applied() -> Iterator[None]:
    watcher = AfterImport(_BY_MODULE)
    try:
        watcher.start()
        yield
    finally:
        watcher.stop()
