"""The FLOPs and temporaries of other libraries' operators."""

import sys
import threading
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from fauxtensor import _engine
from fauxtensor._core.assuming import AssumingMode, assuming_mode
from fauxtensor._core.operators import overload_named

Kernel = Callable[..., object]


class _Running(threading.local):
    def __init__(self) -> None:
        self.names: set[str] = set()


_running = _Running()


def is_in_kernel() -> bool:
    return bool(_running.names)


def _formula_of(op: Any) -> Callable[..., float] | None:
    counter = sys.modules.get("torch.utils.flop_counter")
    return counter.flop_registry.get(op.overloadpacket) if counter else None


def _key_of_python_kernel(name: str, arguments: object) -> Any:
    tensors = [each for each in tree_leaves(arguments) if isinstance(each, torch.Tensor)]
    device = "CUDA" if any(each.is_cuda for each in tensors) else "CPU"
    if any(each.is_meta for each in tensors):
        return None
    for key in device, "CompositeExplicitAutograd":
        if torch._C._dispatch_has_kernel_for_dispatch_key(name, key):
            is_in_python = f"{name.replace('::', '/')}/{key}" in torch.library._impls
            return getattr(torch._C.DispatchKey, key) if is_in_python else None
    return None


def _by_real_kernel(mode: AssumingMode, op: Any, args: Any, kwargs: Any) -> tuple[object] | None:
    """Its results, unless it is native or cannot run on fake tensors."""
    cause = ""
    if (key := _key_of_python_kernel(op.name(), (args, kwargs))) is not None:
        try:
            with mode.without_guesses():
                return (op._op_dk(key, *args, **kwargs),)
        except torch.OutOfMemoryError:
            raise
        except Exception as error:
            cause = f", since its kernel raises {type(error).__name__} on fake tensors"
    uncounted = "temporaries" if _formula_of(op) else "FLOPs and temporaries"
    mode.note(f"the {uncounted} of {op.name()} are not counted{cause}")
    return None


def with_costs(name: str, fake_kernel: Kernel | None) -> Kernel | None:
    """With no `fake_kernel`, the operator may still have a Meta kernel."""
    if name in _running.names or name.startswith("aten::"):
        return fake_kernel
    op, mode = overload_named(name), assuming_mode()
    formula = _formula_of(op)
    if mode is None and formula is None:
        return fake_kernel

    def run(*args: object, **kwargs: object) -> object:
        _running.names.add(name)
        _engine.note_flops(name, 0)
        try:
            real = mode and _by_real_kernel(mode, op, args, kwargs)
            results = real[0] if real else (fake_kernel or op)(*args, **kwargs)
        finally:
            _running.names.remove(name)
        flops = formula(*args, **kwargs, out_val=results) if formula else 0 if real else None
        _engine.note_flops(name, flops)
        return results

    return run
