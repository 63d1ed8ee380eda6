"""`pytest --faux-derive`: one module with the fake kernels that the tests' operators lack.

Under pytest-xdist each worker derives from the calls that it has seen, and the controller writes.
"""

from collections.abc import Generator
from typing import Any

import pytest
import torch

from fauxtensor import _engine
from fauxtensor._audit import library_audit
from fauxtensor._core.rules import lacks_fake_kernel

_OUTPUT = "faux_derive"
_PYTORCHS_OWN = {"aten", "prim", "prims", "profiler", "c10d", "_c10d_functional", "quantized"}


class DerivationSession:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._path = str(config.invocation_params.dir / config.option.faux_derive)
        self._derivations: dict[str, _engine.Derivation] = {}
        self._outcome = "not done, since the run ended early"
        try:
            _engine.check_is_own_module(self._path)
        except ValueError as error:
            raise pytest.UsageError(_engine.printable(f"--faux-derive: {error}")) from None

    def _keep(self, derivation: _engine.Derivation) -> None:
        if derivation.ok or derivation.op not in self._derivations:
            self._derivations[derivation.op] = derivation

    def pytest_unconfigure(self) -> None:
        _engine.stop_collecting()

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        for parts in getattr(node, "workeroutput", {}).get(_OUTPUT, ()):
            self._keep(_engine.Derivation(*parts))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        if not self._config.option.faux_audit:
            names = {name.partition("::")[0] for name in torch._C._dispatch_get_all_op_names()}
            library_audit.start(sorted(names - _PYTORCHS_OWN), "faux")
        result = yield
        if self._config.option.collectonly or session.shouldfail or session.shouldstop:
            return result
        for op, collected in sorted(library_audit.collected_calls().items()):
            if torch._C._dispatch_has_kernel(op) and lacks_fake_kernel(op):
                if reporter := self._config.pluginmanager.get_plugin("terminalreporter"):
                    reporter.write_line(_engine.printable(f"deriving a fake kernel for {op}"))
                seconds = self._config.option.faux_derive_seconds
                self._keep(library_audit.derive_from(op, collected, seconds))
        found = [self._derivations[op] for op in sorted(self._derivations)]
        if (output := getattr(self._config, "workeroutput", None)) is not None:
            output[_OUTPUT] = [(each.op, each.report, each.python, each.cpp) for each in found]
        else:
            self._write(found, session)
        return result

    def _write(self, found: list[_engine.Derivation], session: pytest.Session) -> None:
        if not found:
            self._outcome = "each operator that the tests call has a fake kernel"
            return
        try:
            _engine.write_kernels(self._path, found)
        except (ValueError, RuntimeError) as error:
            self._outcome = str(error)
            session.testsfailed += 1
        else:
            count = sum(each.ok for each in found)
            self._outcome = f"{count} of {len(found)} missing kernels are in {self._path}"

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        terminalreporter.section("faux derive")
        for op, each in sorted(self._derivations.items()):
            terminalreporter.write_line(_engine.printable(f"{op}: {each.report.splitlines()[0]}"))
        terminalreporter.write_line(_engine.printable(self._outcome))
