"""The process that does the audits that a fork cannot, such as those on a GPU.

It serves one audit after another, until a kernel ends it. It finds an operator by importing what
its parent has imported. What the running script defines comes by value, and failing that from a
second run of the script, as in multiprocessing.
"""

import atexit
import contextlib
import dataclasses
import importlib
import importlib.util
import json
import os
import pickle
import re
import runpy
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from typing import BinaryIO, NoReturn

import torch
from torch._library import simple_registry

from fauxtensor import _engine
from fauxtensor._audit import by_value, host
from fauxtensor._audit.task import AuditTask

_START = """
import json, sys
pending = sys.argv[2:]
sys.path, sys.argv = json.loads(sys.argv[1])
from fauxtensor._audit import worker
worker.serve(pending)
"""


@dataclasses.dataclass
class _Request:
    journal: str
    # Their names and files.
    modules: dict[str, str]
    libraries: list[str]
    script: str | None
    op: str | None
    fingerprint: object
    imports: str
    operators: bytes
    task: bytes


def _fingerprint(op: str | None) -> object:
    """Equal in two processes if the operator has its kernels from the same places."""
    if op is None or op.startswith("aten::") or not torch._C._dispatch_has_kernel(op):
        return None
    # Faux hooks an operator only when it first needs it, and custom_op's places mean nothing.
    rows = [row for row in torch._C._dispatch_dump(op).splitlines() if ": faux" not in row]
    keys = [re.split(r"[:\[]", row)[0] for row in rows[2:] if "(inactive)" not in row]
    fake = simple_registry.singleton.find(op).fake_impl.kernel
    return rows[:2], sorted(keys), fake is not None


def _imported_modules() -> dict[str, str]:
    own = sys.stdlib_module_names | {"torch", "fauxtensor", "__main__", "__mp_main__"}
    files = {
        name: getattr(module, "__dict__", {}).get("__file__")
        for name, module in sys.modules.copy().items()
        if name.partition(".")[0] not in own and not name.endswith(".__main__")
    }
    return {name: file for name, file in files.items() if isinstance(file, str)}


class _Worker(threading.local):
    """The parent's side. Each thread has its own, since a child dies with the thread."""

    process: subprocess.Popen[bytes] | None = None
    settings: object = None

    def stop(self) -> None:
        if self.process is not None and self.process.stdin is not None:
            with contextlib.suppress(OSError):
                self.process.stdin.close()
            self.process.kill()
            self.process.wait()
        self.process = None

    def send(self, request: _Request, show_output: bool) -> int:
        settings = (os.getpid(), show_output, os.getcwd(), [*sys.path])
        if self.process is None or self.process.poll() is not None or self.settings != settings:
            self.stop()
            output = 2 if show_output else subprocess.DEVNULL
            command = [sys.executable, "-u", "-P", "-c", _START]
            command.append(json.dumps([sys.path, sys.argv], default=os.fspath))
            self.process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=output, stderr=output
            )
            self.settings = settings
        assert self.process.stdin is not None
        pickle.dump(request, self.process.stdin)
        self.process.stdin.flush()
        return self.process.pid


_worker = _Worker()
atexit.register(_worker.stop)


def hand_over(task: AuditTask, journal: str) -> int:
    """Sets the worker to do the audit, and returns its process's id."""
    op = task.target if isinstance(task.target, str) else None
    script = getattr(sys.modules["__main__"], "__file__", None)
    request = _Request(
        journal=journal,
        modules=_imported_modules(),
        libraries=sorted(torch.ops.loaded_libraries),
        script=script if script and os.path.isfile(script) else None,
        op=op,
        fingerprint=_fingerprint(op),
        imports=host.imports_of(op) if op else "",
        operators=by_value.dump_operators(op),
        task=by_value.dump_task(task),
    )
    return _worker.send(request, task.options.show_output)


class _OperatorIsDefined(BaseException):
    """Ends the second run of a script."""


# While the worker loads the parent's code: whether it has what it came for.
_loading: list[Callable[[], bool]] = []


def is_loading_script() -> bool:
    return bool(_loading)


def meet_audit_in_script() -> _engine.Report:
    if _loading[-1]():
        raise _OperatorIsDefined
    return _engine.Report()


def _import(name: str, file: str) -> None:
    try:
        importlib.import_module(name)
    except ImportError:
        # Pytest and torch.utils.cpp_extension load modules from outside the path.
        spec = importlib.util.spec_from_file_location(name, file)
        if spec is not None and spec.loader is not None and name not in sys.modules:
            sys.modules[name] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(sys.modules[name])


class _Server:
    def __init__(self) -> None:
        # What is imported must not read the requests.
        self.requests: BinaryIO = os.fdopen(os.dup(0), "rb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        self._tried: set[str] = set()
        self._is_fresh = True
        # They hold the scripts' variables, and so the libraries that define operators.
        self._scripts: list[object] = []

    def answer(self, request: _Request) -> None:
        with contextlib.ExitStack() as stack:
            try:
                prepared = stack.enter_context(self._load(request).prepared())
            except (Exception, SystemExit) as error:
                _engine.decline_audit(request.journal, f"{type(error).__name__}: {error}")
            else:
                prepared.serve(request.journal, request.imports)
        self._is_fresh = False

    def _load(self, request: _Request) -> AuditTask:
        def has_operator() -> bool:
            return _fingerprint(request.op) == request.fingerprint

        _loading[:] = [lambda: False]
        try:
            self._import_all(request)
            by_value.define_operators(request.operators)
            if not has_operator() and not self._is_fresh:
                self._start_afresh(request)
            if not has_operator() and request.script is not None:
                _loading[:] = [has_operator]
                try:
                    self._scripts.append(runpy.run_path(request.script, run_name="__mp_main__"))
                except _OperatorIsDefined as end:
                    self._scripts.append(end.__traceback__)
        finally:
            _loading.clear()
        if not has_operator():
            raise LookupError(f"a new process does not define {request.op} as this one has")
        return by_value.load_task(request.task)

    def _import_all(self, request: _Request) -> None:
        for name, file in request.modules.items():
            if name not in sys.modules and name not in self._tried:
                self._tried.add(name)
                # If it matters, the operator will be found missing.
                with contextlib.suppress(BaseException):
                    _import(name, file)
        for library in set(request.libraries) - torch.ops.loaded_libraries:
            torch.ops.load_library(library)

    def _start_afresh(self, request: _Request) -> NoReturn:
        """What earlier audits have defined may be in the way. The parent watches this very id."""
        with tempfile.TemporaryFile() as pending:
            pickle.dump(request, pending)
            pending.seek(0)
            os.set_inheritable(pending.fileno(), True)
            os.dup2(self.requests.fileno(), 0)
            os.execv(sys.executable, [*sys.orig_argv[:6], str(pending.fileno())])


def serve(pending: list[str]) -> None:
    """`pending` may name a descriptor that holds a first request."""
    _engine.become_child()
    server = _Server()
    for descriptor in pending:
        with open(int(descriptor), "rb") as file:
            server.answer(pickle.load(file))
    with contextlib.suppress(EOFError):
        while True:
            server.answer(pickle.load(server.requests))
