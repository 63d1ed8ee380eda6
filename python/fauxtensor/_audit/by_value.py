"""Pickles what no import gives another process: the operators of a script or a function."""

import dataclasses
import importlib
import inspect
import io
import pickle
import sys
import types
from collections.abc import Callable
from typing import Any

import torch
from torch._library import custom_ops

from fauxtensor._audit.task import AuditTask
from fauxtensor._core.operators import overload_named

Definition = custom_ops.CustomOpDef

_FUNCTIONS = ("_init_fn", "_abstract_fn", "_setup_context_fn", "_backward_fn")


def _kernels_of(definition: Definition) -> dict[str | None, Callable[..., object]]:
    return {
        device: inspect.getclosurevars(inspect.unwrap(wrapper)).nonlocals["fn"]
        for device, wrapper in definition._backend_fns.items()
    }


def _comes_from_import(definition: Definition) -> bool:
    functions = [getattr(definition, name) for name in _FUNCTIONS]
    for function in [*functions, *_kernels_of(definition).values()]:
        module = getattr(function, "__module__", None) or "torch"
        if module.partition(".")[0] != "torch" and (
            module == "__main__"
            or module not in sys.modules
            or "<locals>" in getattr(function, "__qualname__", "")
        ):
            return False
    return True


def _find(name: str) -> Definition:
    found: Definition = custom_ops.OPDEFS[name]
    return found


def _define(namespace: str, name: str, schema: str, tags: list[int]) -> Definition:
    return Definition(namespace, name, schema, _define, [torch.Tag(tag) for tag in tags])


def _register(definition: Definition, state: dict[str, Any]) -> None:
    for name in _FUNCTIONS:
        setattr(definition, name, state[name])
    for device, kernel in state["kernels"].items():
        definition.register_kernel(device, kernel)
    for device, dtype in state["autocast"].items():
        if dtype is not None:
            definition.register_autocast(device, dtype)


def _packet_named(name: str) -> object:
    namespace, _, base = name.partition("::")
    return getattr(getattr(torch.ops, namespace), base)


def _jit(function: Callable[..., object]) -> object:
    return sys.modules["triton"].jit(function)


def _reduce(value: Any) -> object:  # noqa: PLR0911
    if isinstance(value, torch._ops._OpNamespace):
        return getattr, (torch.ops, value.name)
    # Cloudpickle knows plain modules alone, and torch.ops is not one.
    if isinstance(value, types.ModuleType) and sys.modules.get(value.__name__) is value:
        return importlib.import_module, (value.__name__,)
    if isinstance(value, torch._ops.OpOverload):
        return overload_named, (value.name(),)
    if isinstance(value, torch._ops.OpOverloadPacket):
        return _packet_named, (value._qualified_op_name,)
    if type(value).__module__.startswith("triton.") and type(value).__name__ in (
        "JITFunction",
        "InterpretedFunction",
    ):
        return _jit, (value.fn,)
    if not isinstance(value, Definition):
        return NotImplemented
    if _comes_from_import(value):
        return _find, (value._qualname,)
    state = {name: getattr(value, name) for name in _FUNCTIONS}
    state["kernels"] = _kernels_of(value)
    state["autocast"] = getattr(value, "_autocast_dtype", {}) | {
        device: vars(value)[name]
        for device in ("cpu", "cuda")
        if (name := f"_autocast_{device}_dtype") in vars(value)
    }
    head = (value._namespace, value._name, value._schema, [tag.value for tag in value._tags])
    return _define, head, state, None, None, _register


def _dumps(value: object) -> bytes:
    import cloudpickle

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, obj: object) -> object:
            reduced = _reduce(obj)
            return super().reducer_override(obj) if reduced is NotImplemented else reduced

    file = io.BytesIO()
    Pickler(file).dump(value)
    return file.getvalue()


def dump_operators(op: str | None) -> bytes:
    """The operator, and those of its namespace that its backward pass may call by name."""
    local = {
        name: definition
        for name, definition in custom_ops.OPDEFS.items()
        if (op is None or op.startswith(definition._namespace + "::"))
        and not _comes_from_import(definition)
    }
    pickles = []
    for name in sorted(local, key=lambda name: name == op):
        try:
            pickles.append(_dumps(local[name]))
        except (pickle.PicklingError, TypeError):
            if name == op:
                raise
    return pickle.dumps(pickles)


def define_operators(data: bytes) -> None:
    # The registry holds them weakly.
    _defined[:] = [pickle.loads(each) for each in pickle.loads(data)]


_defined: list[Definition] = []


def dump_task(task: AuditTask) -> bytes:
    # Unlike pickle, this keeps the storages that tensors share.
    tensors = io.BytesIO()
    leaves = torch.utils._pytree.tree_leaves((task.args, task.kwargs))
    torch.save([leaf for leaf in leaves if isinstance(leaf, torch.Tensor)], tensors)
    args, kwargs = torch.utils._pytree.tree_map_only(
        torch.Tensor, lambda _: ..., (task.args, task.kwargs)
    )
    return _dumps((dataclasses.replace(task, args=args, kwargs=kwargs), tensors.getvalue()))


def load_task(data: bytes) -> AuditTask:
    task, saved = pickle.loads(data)
    tensors = iter(torch.load(io.BytesIO(saved), weights_only=False))
    args, kwargs = torch.utils._pytree.tree_map(
        lambda leaf: next(tensors) if leaf is ... else leaf, (task.args, task.kwargs)
    )
    result: AuditTask = dataclasses.replace(task, args=args, kwargs=kwargs)
    return result
