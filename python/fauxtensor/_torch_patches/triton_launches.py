"""A Triton kernel that the program launches itself. A dry run checks it, and skips its work."""

import copy
import math
import operator
import types
import weakref
from typing import Any, NoReturn, cast

from fauxtensor import _engine
from fauxtensor._core import diversions
from fauxtensor._core.assuming import assuming_mode
from fauxtensor._core.diversions import Function, When, divert
from fauxtensor._core.errors import UnsupportedOperatorError
from fauxtensor._torch_patches import launches, triton_checks
from fauxtensor._torch_patches.addresses import Address
from fauxtensor._torch_patches.triton_checks import Compiled, triton

_SOME_ADDRESS = 1 << 46
_LARGEST_GRID = (2**31 - 1, 65535, 65535)
# A kernel's own caches are left alone, since they would keep what suits the simulated GPU.
_outcomes: weakref.WeakKeyDictionary[Any, dict[str, Compiled | Exception]]
_outcomes = weakref.WeakKeyDictionary()


class _NoMachineCode:
    """Stands for the compiled kernel that a launch returns."""

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("__"):
            raise AttributeError(name)
        raise UnsupportedOperatorError(f"a skipped Triton kernel has no machine code, so no {name}")


def with_address(value: Any) -> object:
    """Triton asks a tensor for its dtype and for the alignment of its address."""
    if isinstance(value, tuple):
        items, kind = map(with_address, value), cast(Any, type(value))
        return kind(*items) if hasattr(value, "_fields") else tuple(items)
    if isinstance(value, Address):
        return _SOME_ADDRESS + value % 16
    tensor = value.base if isinstance(value, triton("runtime.jit").TensorWrapper) else value
    if not _engine.is_fake_object(tensor):
        return value
    offset = tensor.storage_offset() * tensor.element_size()
    return types.SimpleNamespace(dtype=value.dtype, data_ptr=lambda: offset)


def _tensors_in(value: Any) -> list[Any]:
    """Descriptors and `triton.reinterpret` hold theirs as `base`."""
    if isinstance(value, tuple):
        return [tensor for item in value for tensor in _tensors_in(item)]
    return [*filter(_engine.is_fake_object, (value, getattr(value, "base", None)))]


def _compiled(kernel: Any, args: tuple[object, ...], named: dict[str, Any]) -> tuple[Compiled, Any]:
    """Also gives all arguments by name, with the defaults."""
    target = triton("runtime.driver").driver.active.get_current_target()
    backend = triton("compiler.compiler").make_backend(target)
    bind = triton("runtime.jit").create_function_from_signature(
        kernel.signature, kernel.params, backend
    )
    addressed = {name: with_address(value) for name, value in named.items()}
    bound, specialization, options = bind(*map(with_address, args), **addressed)
    outcomes, key = _outcomes.setdefault(kernel, {}), repr((target, specialization, options))
    if key not in outcomes:
        options, *parts = kernel._pack_args(backend, addressed, bound, specialization, options)
        source = (
            triton("experimental.gluon._runtime").GluonASTSource(kernel, *parts)
            if kernel.is_gluon()
            else triton("compiler.compiler").ASTSource(kernel, *parts)
        )
        try:
            outcomes[key] = triton_checks.check_source(source, target, vars(options))
        except triton_checks.errors_of_unfit_configs() as error:
            # A copy has no traceback, which would keep tensors alive.
            outcomes[key] = copy.copy(error)
    if isinstance(outcome := outcomes[key], Exception):
        raise copy.copy(outcome)
    given = dict(zip(kernel.arg_names, args, strict=False)) | named
    return outcome, {name: given.get(name, default) for name, default in bound.items()}


def _programs_in(kernel: Any, grid: Any, arguments: dict[str, Any]) -> int:
    sizes = [*map(operator.index, grid(arguments) if callable(grid) else grid)]
    if 0 not in sizes and any(map(operator.gt, sizes, _LARGEST_GRID)):
        raise RuntimeError(f"{kernel.__name__} has the grid {sizes}, above {list(_LARGEST_GRID)}")
    return math.prod(sizes)


def _launch_function(
    _original: Function, kernel: Any, /, *args: object, grid: object, warmup: bool, **named: object
) -> object:
    if assuming_mode() is None:
        if not warmup:
            launches.launch([], _tensors_in((*args, *named.values())))
        return _NoMachineCode()
    compiled, arguments = _compiled(kernel, args, named)
    if warmup:
        return _NoMachineCode()
    read: list[Any] = []
    written: list[Any] = []
    for name, value in arguments.items():
        for tensor in _tensors_in(value):
            if not (tensor.is_cuda or tensor.numel() == 0 or tensor.is_pinned()):
                raise ValueError(f"{kernel.__name__} cannot reach {name}, on {tensor.device}")
            (read if name in compiled.only_reads else written).append(tensor)
    programs = _programs_in(kernel, grid, arguments)
    if compiled.scratch_bytes:
        allocate = triton("runtime._allocation")._allocator.get()
        written.append(allocate(programs * compiled.scratch_bytes, compiled.scratch_alignment, 0))
    launches.note_uncounted(f"the Triton kernel {kernel.__name__}")
    launches.launch(read, written)
    return _NoMachineCode()


def _launch_tuned(_original: Function, tuner: Any, /, *args: object, **named: object) -> object:
    def attempt(config: Any) -> object:
        tuner.best_config = config
        if config.pre_hook is not None:
            config.pre_hook(arguments | named | config.all_kwargs())
        return tuner.fn.run(*args, **named, **config.all_kwargs())

    tuner.nargs = arguments = dict(zip(tuner.arg_names, args, strict=False))
    try:
        configs = tuner.prune_configs(named) if len(tuner.configs) > 1 else tuner.configs
    finally:
        tuner.nargs = None
    if len(configs) > 1 and (mode := assuming_mode()) is not None:
        name = tuner.base_fn.__name__
        mode.note(f"of the {len(configs)} configurations of {name}, the first that fits is taken")
    return triton_checks.first_that_fits(configs, attempt)


@diversions.after_import("triton")
def _declare_patches() -> None:
    divert(When.IN_FAKE_MODE, "triton.runtime.jit:JITFunction.run")(_launch_function)
    divert(When.IN_FAKE_MODE, "triton.runtime.autotuner:Autotuner.run")(_launch_tuned)
