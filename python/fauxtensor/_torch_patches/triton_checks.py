"""Has Triton compile a user's kernel as far as its need for shared memory, with no machine code."""

import collections
import dataclasses
import importlib
import re
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

T = TypeVar("T")

_TENSOR_MEMORY_COLUMNS = 512
_MOST_THREADS = 1024
_STATEMENT = re.compile(r'^ *(?:(%[\w.$-]+)\S* = )?"?(\w+\.[\w.]+)(.*)$', re.M)
_VALUE = re.compile(r"%[\w.$-]+")
_READS = {"tt.func", "tt.load", "tt.descriptor_load"}
_GIVES_POINTERS = {
    *("tt.addptr", "tt.advance", "tt.bitcast", "tt.broadcast", "tt.expand_dims", "tt.splat"),
    *("tt.make_tensor_descriptor", "tt.make_tensor_ptr", "arith.select"),
}


@dataclasses.dataclass(frozen=True)
class Compiled:
    # The parameters through which it certainly writes nothing.
    only_reads: frozenset[str]
    # What it wants from `triton.set_allocator`, for each program of its grid.
    scratch_bytes: int
    scratch_alignment: int


def triton(module: str) -> Any:
    return importlib.import_module(f"triton.{module}")


def _only_reads(code: str) -> frozenset[str]:
    """Any use of a pointer that is not known to be harmless counts as a write."""
    statements = _STATEMENT.findall(code)
    uses = collections.defaultdict(list)
    for result, operation, rest in statements:
        for value in _VALUE.findall(rest):
            uses[value].append((operation, result))

    def is_only_read(parameter: str) -> bool:
        pointers = [parameter]
        for pointer in pointers:
            for operation, result in uses[pointer]:
                if operation not in _READS | _GIVES_POINTERS:
                    return False
                if operation in _GIVES_POINTERS and result not in pointers:
                    pointers.append(result)
        return True

    head = next(rest for _, operation, rest in statements if operation == "tt.func")
    return frozenset(each[1:] for each in _VALUE.findall(head) if is_only_read(each))


def check_source(source: Any, target: Any, options: object) -> Compiled:
    """Raises what `triton.compile` would, or the first launch of its result."""
    compiler = triton("compiler.compiler")
    backend, context = compiler.make_backend(target), compiler.ir.context()
    compiler.ir.load_dialects(context)
    backend.load_dialects(context)
    parsed = backend.parse_options(options)
    functions = backend.get_codegen_implementation(parsed)
    code = source.make_ir(target, parsed, functions, backend.get_module_map(), context)
    stages: dict[str, Any] = {}
    backend.add_stages(stages, parsed, source.language)
    needs = {"target": target, **vars(parsed)}
    only_reads: frozenset[str] = frozenset()
    for name, stage in stages.items():
        code = stage(code, needs)
        if name == "ttir":
            only_reads = _only_reads(str(code))
        if "shared" in needs:
            break
    driver = triton("runtime.driver").driver.active
    shared = driver.utils.get_device_properties(driver.get_current_device())["max_shared_mem"]
    for name, need, limit in (
        ("shared memory", needs["shared"], shared),
        ("tensor memory", needs.get("tmem_size") or 0, _TENSOR_MEMORY_COLUMNS),
        ("threads", needs["num_warps"] * target.warp_size, _MOST_THREADS),
    ):
        if need > limit:
            raise triton("runtime.errors").OutOfResources(need, limit, name)
    scratch = needs["num_ctas"] * needs["global_scratch_size"]
    return Compiled(only_reads, scratch, needs["global_scratch_align"])


def errors_of_unfit_configs() -> tuple[type[Exception], ...]:
    """An autotuner passes over a configuration that raises one of these."""
    return (
        triton("runtime.errors").OutOfResources,
        triton("compiler.errors").CompileTimeAssertionFailure,
    )


def first_that_fits(configs: Iterable[Any], attempt: Callable[[Any], T]) -> T:
    *others, last = configs
    for config in others:
        try:
            return attempt(config)
        except errors_of_unfit_configs():
            continue
    return attempt(last)
