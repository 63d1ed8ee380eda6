"""Has Triton compile a user's kernel as far as its need for shared memory, with no machine code."""

import importlib
import types
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from fauxtensor import _engine
from fauxtensor._torch_patches.addresses import Address

_SOME_ADDRESS = 1 << 46
_TENSOR_MEMORY_COLUMNS = 512
# For each kernel, the specializations that have passed.
_passed: weakref.WeakKeyDictionary[Any, set[str]] = weakref.WeakKeyDictionary()


def _triton(module: str) -> Any:
    return importlib.import_module(f"triton.{module}")


def check_source(source: Any, target: object, options: object) -> None:
    """Raises what `triton.compile` would, or the first launch of its result."""
    compiler = _triton("compiler.compiler")
    backend, context = compiler.make_backend(target), compiler.ir.context()
    compiler.ir.load_dialects(context)
    backend.load_dialects(context)
    parsed = backend.parse_options(options)
    functions = backend.get_codegen_implementation(parsed)
    code = source.make_ir(target, parsed, functions, backend.get_module_map(), context)
    stages: dict[str, Any] = {}
    backend.add_stages(stages, parsed, source.language)
    needs = {"target": target, **vars(parsed)}
    for stage in stages.values():
        code = stage(code, needs)
        if "shared" in needs:
            break
    driver = _triton("runtime.driver").driver.active
    shared = driver.utils.get_device_properties(driver.get_current_device())["max_shared_mem"]
    for name, need, limit in (
        ("shared memory", needs["shared"], shared),
        ("tensor memory", needs.get("tmem_size") or 0, _TENSOR_MEMORY_COLUMNS),
    ):
        if need > limit:
            raise _triton("runtime.errors").OutOfResources(need, limit, name)


def check_any(configs: Iterable[Any], check: Callable[[Any], object]) -> None:
    """An autotuner passes over the configurations that the GPU cannot run."""
    unfit = (
        _triton("runtime.errors").OutOfResources,
        _triton("compiler.errors").CompileTimeAssertionFailure,
    )
    *others, last = configs
    for config in others:
        try:
            check(config)
            return
        except unfit:
            continue
    check(last)


def with_address(value: Any) -> object:
    """Triton asks a tensor for its dtype and for the alignment of its address."""
    if type(value) is tuple:
        return tuple(map(with_address, value))
    if isinstance(value, Address):
        return _SOME_ADDRESS + value % 16
    if not _engine.is_fake_object(value):
        return value
    offset = value.storage_offset() * value.element_size()
    return types.SimpleNamespace(dtype=value.dtype, data_ptr=lambda: offset)


def check_launch(kernel: Any, args: Sequence[object], named: Mapping[str, object]) -> None:
    """`kernel` is a function of Triton's, perhaps inside autotuners and heuristics."""
    tuning = _triton("runtime.autotuner")
    arguments = dict(zip(kernel.arg_names, args, strict=False))
    if isinstance(kernel, tuning.Autotuner):
        kernel.nargs = arguments
        try:
            configs = kernel.prune_configs(named) if len(kernel.configs) > 1 else kernel.configs
        finally:
            kernel.nargs = None
        check_any(
            configs, lambda each: check_launch(kernel.fn, args, {**named, **each.all_kwargs()})
        )
    elif isinstance(kernel, tuning.Heuristics):
        named = dict(named)
        for name, heuristic in kernel.values.items():
            named[name] = heuristic(arguments | named)
        check_launch(kernel.fn, args, named)
    else:
        _check_function(kernel, args, named)


def _check_function(kernel: Any, args: Sequence[object], named: Mapping[str, object]) -> None:
    # The kernel's own caches are left alone, since they would keep the simulated GPU.
    compiler = _triton("compiler.compiler")
    target = _triton("runtime.driver").driver.active.get_current_target()
    backend = compiler.make_backend(target)
    bind = _triton("runtime.jit").create_function_from_signature(
        kernel.signature, kernel.params, backend
    )
    named = {k: with_address(v) for k, v in named.items() if k not in {"grid", "warmup"}}
    bound, specialization, options = bind(*map(with_address, args), **named)
    key = repr((target, specialization, options))
    if key in _passed.setdefault(kernel, set()):
        return
    options, *parts = kernel._pack_args(backend, named, bound, specialization, options)
    make_source = (
        _triton("experimental.gluon._runtime").GluonASTSource
        if kernel.is_gluon()
        else compiler.ASTSource
    )
    check_source(make_source(kernel, *parts), target, vars(options))
    _passed[kernel].add(key)
