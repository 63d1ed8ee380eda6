"""What the engine asks of Python around an audit."""

import gc
import os
import re
import sys

import torch
from torch._library import custom_ops, simple_registry

from fauxtensor._audit import functions

_OWN = sys.stdlib_module_names | {"torch", "fauxtensor"}
# multiprocessing gives the running script the second name.
_SCRIPT = ("__main__", "__mp_main__")


def prepare_fork(op: str) -> None:
    if op in custom_ops.OPDEFS:
        # Its first call imports this, and each fork would do so anew.
        import torch._dynamo  # noqa: F401
    for stream in (sys.stdout, sys.stderr):
        if stream is not None and not getattr(stream, "closed", False):
            stream.flush()


def enter_fork() -> None:
    # A notebook's streams would pass the output on, whatever the descriptors are.
    sys.stdout = sys.stderr = os.fdopen(2, "w", buffering=1, closefd=False)
    # A collection would touch, and so copy, every page of the parent's objects.
    gc.freeze()


def _modules_by_file() -> dict[str, str]:
    return {
        getattr(module, "__dict__", {}).get("__file__") or "": name
        for name, module in sys.modules.copy().items()
    }


def _module_of(op: str, modules: dict[str, str]) -> str | None:
    """The one outside torch that has defined the operator or its fake kernel, if that shows."""
    if definition := custom_ops.OPDEFS.get(op):
        kernels = (definition._init_fn, definition._abstract_fn)
        names = [getattr(function, "__module__", None) for function in kernels]
    else:
        fake = simple_registry.singleton.find(op).fake_impl.kernel
        places = torch._C._dispatch_dump(op) + (f"registered at {fake.source}" if fake else "")
        names = [modules.get(file) for file in re.findall(r"registered at (.+?\.py):", places)]
    return next((name for name in names if name and name.partition(".")[0] not in _OWN), None)


def imported_namespaces() -> list[str]:
    modules = _modules_by_file()
    return sorted(
        {
            op.partition("::")[0]
            for op in torch._C._dispatch_get_all_op_names()
            if not op.startswith("aten::") and _module_of(op, modules)
        }
    )


def imports_of(op: str) -> str:
    """The statements that a reproducer needs to find the operator, as far as they are known."""
    if function := functions.wrapped.get(op):
        importable = function.__module__ not in _SCRIPT and "." not in function.__qualname__
        return f"from {function.__module__} import {function.__name__}\n" if importable else ""
    namespace = op.partition("::")[0]
    if namespace == "aten":
        return ""
    module = _module_of(op, _modules_by_file())
    if module is None and namespace in sys.modules:
        module = namespace
    return "" if module in (None, *_SCRIPT) else f"import {module}\n"
