"""The patches that only a dry run needs. Those of a large module wait for its import."""

from typing import Any

from fauxtensor._core.diversions import Function, When, divert, once, refine
from fauxtensor._core.imports import AfterImport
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
from fauxtensor._dry_run.simulation import current_simulation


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


def _declare_patches_of_torch() -> None:
    divert(When.IN_FAKE_MODE, "torch.optim:Optimizer.__init__")(_make_optimizer)
    divert(When.IN_FAKE_MODE, "argparse:ArgumentParser.parse_known_args")(_parse_arguments)
    refine("torch._C:_ImperativeEngine.run_backward", _run_backward)
    for part in threads, programs, launchers, refusals, renames, gpus, ranks, saving, native:
        part.declare_patches()


_BY_MODULE = {
    "torch": once(_declare_patches_of_torch),
    "huggingface_hub.constants": once(refusals.declare_patch_of_the_hub),
    "huggingface_hub._snapshot_download": once(hub.declare_patch_of_snapshots),
    "huggingface_hub.file_download": once(hub.declare_patches_of_files),
    "safetensors.torch": once(saving.declare_patch_of_safetensors),
    "torch.distributed.checkpoint": once(saving.declare_patches_of_distributed_checkpoints),
    "torch.distributed.launcher": once(launchers.declare_patch_of_torchrun),
}


def applied() -> AfterImport:
    return AfterImport(_BY_MODULE)
