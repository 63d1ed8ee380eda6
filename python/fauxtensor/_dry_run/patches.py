"""The patches that only a dry run needs. Those of a large module wait for its import."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

from fauxtensor import _engine
from fauxtensor._core import diversions
from fauxtensor._core.diversions import Function, When, divert, refine
from fauxtensor._dry_run import (
    gpus,
    hub,
    launchers,
    native,
    programs,
    ranks,
    refusals,
    renames,
    saving,
    threads,
)
from fauxtensor._dry_run.imports import AfterImport
from fauxtensor._dry_run.simulation import current_simulation


def _choose_compiler(original: Function, callback: object) -> object:
    """It is asked at each call of what is compiled."""
    if callback and (simulation := current_simulation()) is not None:
        simulation.note("what is compiled runs as eager, which may take more memory")
    return original(callback)


def _make_optimizer(original: Function, optimizer: Any, /, *args: object, **kwargs: object) -> None:
    original(optimizer, *args, **kwargs)
    if (simulation := current_simulation()) is not None:
        simulation.progress.see_optimizer(optimizer)


def _run_backward(original: Function, /, *args: object, **kwargs: object) -> object:
    if (simulation := current_simulation()) is not None:
        simulation.progress.see_backward()
    return original(*args, **kwargs)


def _parse_arguments(original: Function, parser: Any, /, *args: object, **kwargs: object) -> object:
    values, rest = original(parser, *args, **kwargs)
    if (simulation := current_simulation()) is not None:
        action = parser._option_string_actions.get(simulation.settings.option)
        if action is not None and type(value := getattr(values, action.dest, None)) is int:
            simulation.option_value = value
    return values, rest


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


def _declare_patch_of_dynamo() -> None:
    divert(When.IN_FAKE_MODE, "torch._dynamo.eval_frame:_callback_from_stance")(_choose_compiler)


def _declare_patches_of_torch() -> None:
    divert(When.IN_FAKE_MODE, "torch.optim:Optimizer.__init__")(_make_optimizer)
    divert(When.IN_FAKE_MODE, "argparse:ArgumentParser.parse_known_args")(_parse_arguments)
    refine("torch._C:_ImperativeEngine.run_backward", _run_backward)
    for part in threads, programs, launchers, refusals, renames, gpus, ranks, saving, native:
        part.declare_patches()


def _once(declare: Callable[[], None]) -> Callable[[], None]:
    declare_once = functools.cache(declare)

    def apply() -> None:
        declare_once()
        diversions.install()

    return apply


_BY_MODULE = {
    "torch": _once(_declare_patches_of_torch),
    "torch._dynamo": _once(_declare_patch_of_dynamo),
    "triton.runtime": _once(_declare_patches_of_triton),
    "huggingface_hub.constants": _once(refusals.declare_patch_of_the_hub),
    "huggingface_hub._snapshot_download": _once(hub.declare_patch_of_snapshots),
    "huggingface_hub.file_download": _once(hub.declare_patches_of_files),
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
