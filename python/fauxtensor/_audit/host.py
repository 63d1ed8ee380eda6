"""What the engine asks of Python around an audit."""

import gc
import os
import re
import sys
import types
from collections.abc import Iterator

import torch
from torch._library import custom_ops, simple_registry

from fauxtensor._audit import functions

_OWN = sys.stdlib_module_names | {"torch", "fauxtensor"}
# multiprocessing gives the running script the second name.
_SCRIPT = ("__main__", "__mp_main__")


def prepare_fork(op: str) -> None:
    if not op.startswith(("aten::", functions.NAMESPACE + "::")):
        # Each fork would import PyTorch's tracers anew.
        from fauxtensor._audit import tracing  # noqa: F401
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


def _kernels_of(op: str) -> list[object]:
    """Those in Python that can be found."""
    if definition := custom_ops.OPDEFS.get(op):
        return [definition._init_fn, definition._abstract_fn]
    fake = simple_registry.singleton.find(op).fake_impl.kernel
    return [fake.func] if fake else []


def _modules_of(op: str, modules: dict[str, str]) -> list[str]:
    """Those outside torch that are known to have defined the operator or a kernel of it."""
    if op in custom_ops.OPDEFS:
        names = [getattr(function, "__module__", None) for function in _kernels_of(op)]
    else:
        fake = simple_registry.singleton.find(op).fake_impl.kernel
        places = torch._C._dispatch_dump(op) + (f"registered at {fake.source}" if fake else "")
        names = [modules.get(file) for file in re.findall(r"registered at (.+?\.py):", places)]
    return sorted({name for name in names if name and name.partition(".")[0] not in _OWN})


def _strings_in(value: object, depth: int = 0) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, types.FunctionType) and depth < 4:
        cells = [cell.cell_contents for cell in value.__closure__ or () if cell != types.CellType()]
        tables = [value.__globals__.get(name) for name in value.__code__.co_names]
        own = value.__module__ and value.__module__.partition(".")[0] not in _OWN
        parts = [value.__code__, value.__defaults__, *cells, *tables] if own else cells
        for part in parts:
            yield from _strings_in(part, depth + 1)
    elif isinstance(value, types.CodeType):
        yield from _strings_in(value.co_consts, depth)
    elif isinstance(value, tuple | list | set | frozenset | dict) and len(value) <= 64:
        for item in sorted(value, key=repr) if isinstance(value, set | frozenset) else value:
            if isinstance(item, str | tuple | frozenset | types.CodeType):
                yield from _strings_in(item, depth)


def words_of(op: str) -> list[str]:
    """The short strings in its kernels' code, which may be the values of a string argument."""
    strings = (each for kernel in _kernels_of(op) for each in _strings_in(kernel))
    return list(dict.fromkeys(each for each in strings if re.fullmatch(r"[\w.+-]{1,24}", each)))


def imported_namespaces() -> list[str]:
    modules = _modules_by_file()
    return sorted(
        {
            op.partition("::")[0]
            for op in torch._C._dispatch_get_all_op_names()
            if not op.startswith("aten::") and _modules_of(op, modules)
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
    modules = _modules_of(op, _modules_by_file())
    if namespace in sys.modules and not modules:
        modules = [namespace]
    lines = [f"import {module}\n" for module in modules if module not in _SCRIPT]
    # What is written in C++ names no module, so any library that was loaded may hold it.
    is_native = (
        op not in custom_ops.OPDEFS and ".py:" not in torch._C._dispatch_dump(op).split("\n")[2]
    )
    if is_native and namespace not in sys.modules:
        lines = [*map(_loading, sorted(torch.ops.loaded_libraries)), *lines]
    return "".join(dict.fromkeys(lines))


def _loading(library: str) -> str:
    for name, module in sys.modules.copy().items():
        folders = getattr(module, "__dict__", {}).get("__path__") if "." not in name else None
        if any(library.startswith(os.path.realpath(folder) + os.sep) for folder in folders or ()):
            return f"import {name}\n"
    return f"torch.ops.load_library({library!r})\n"
