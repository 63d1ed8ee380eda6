"""The pytest plugin at work. Each operator's audit is reported as a test, after the real ones.

Under pytest-xdist each worker audits the calls that it has seen, and the controller reports.
"""

import collections
import os
import pickle
import textwrap
from collections.abc import Generator
from typing import Any, Literal

import pytest

from fauxtensor import _engine
from fauxtensor._audit import library_audit

_OUTPUT = "faux_audit"
_FOLDER = "faux-audit"


def _is_one_file(a: str, b: str) -> bool:
    exist = os.path.exists(a) and os.path.exists(b)
    return os.path.samefile(a, b) if exist else os.path.realpath(a) == os.path.realpath(b)


def _rank(result: _engine.OperatorResult) -> tuple[bool, int]:
    return not result.report.ok, min(map(_engine.rank_of, result.report.findings), default=0)


class AuditSession:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._option = option = config.option
        self._namespaces = [name for names in option.faux_audit for name in names.split(",")]
        # A test may change the working directory.
        self._expected, self._json = (
            path and str(config.invocation_params.dir / path)
            for path in (option.faux_audit_expected, option.faux_audit_json)
        )
        self._reports: dict[str, list[_engine.Report]] = collections.defaultdict(list)
        self._pins_found: set[str] = set()
        self._results: _engine.Results | None = None
        try:
            self._check_options()
            library_audit.start(self._namespaces, option.faux_audit_subject)
        except ValueError as error:
            raise pytest.UsageError(_engine.printable(f"--faux-audit: {error}")) from None

    def _check_options(self) -> None:
        option = self._option
        if option.faux_audit_examples < 1 or not option.faux_audit_timeout > 0:
            raise ValueError("the number of examples and the timeout must be above 0")
        if option.faux_audit_update and not self._expected:
            raise ValueError("--faux-audit-update needs --faux-audit-expected=FILE")
        if not self._expected:
            return
        if not option.faux_audit_update or os.path.exists(self._expected):
            _engine.check_expected(self._expected)
        for output in (self._json, getattr(option, "xmlpath", None)):
            if output and _is_one_file(output, self._expected):
                raise ValueError(f"writing {output} would replace the input {self._expected}")

    def pytest_unconfigure(self) -> None:
        _engine.stop_collecting()

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        if output := getattr(node, "workeroutput", {}).get(_OUTPUT):
            reports, pins = pickle.loads(output)
            self._pins_found |= pins
            for op, found in reports.items():
                self._reports[op] += found

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        result = yield
        # With no test, pytest's status must say so.
        has_tests = session.testscollected > 0
        if self._option.collectonly or session.shouldfail or session.shouldstop or not has_tests:
            return result
        if not self._config.pluginmanager.has_plugin("dsession"):
            self._audit()
        if (output := getattr(self._config, "workeroutput", None)) is not None:
            output[_OUTPUT] = pickle.dumps((dict(self._reports), self._pins_found))
        else:
            self._report(session)
        return result

    def _audit(self) -> None:
        option = self._option
        options = {
            "subject": option.faux_audit_subject,
            "gradients": not option.faux_audit_no_gradients,
            "pin": option.faux_audit_pin,
            "pin_values": option.faux_audit_pin_values,
            "accepts_invalid": option.faux_audit_accepts_invalid,
            "timeout": option.faux_audit_timeout,
            "show_output": option.faux_audit_show_output,
            "strict": option.faux_audit_strict,
        }
        pins = option.faux_audit_pin + option.faux_audit_pin_values
        for op in library_audit.operators_of(self._namespaces) if pins else ():
            self._pins_found |= {pin for pin in pins if _engine.pins_for(op, [pin])}
        self._reports.update(
            library_audit.finish(self._namespaces, option.faux_audit_examples, options)
        )

    def _mistakes(self) -> list[str]:
        known = {op.partition("::")[0] for op in self._reports}
        pins = self._option.faux_audit_pin + self._option.faux_audit_pin_values
        return [
            *(f"no operator is in the namespace {n!r}" for n in self._namespaces if n not in known),
            *(f"no operator has an argument {p!r} to pin" for p in {*pins} - self._pins_found),
        ]

    def _report(self, session: pytest.Session) -> None:
        self._results = results = library_audit.results_of(self._reports)
        mistakes = self._mistakes()
        try:
            if self._option.faux_audit_update and not mistakes:
                results.update_expected(self._expected)
            if self._expected and not mistakes:
                results.expect(self._expected)
            if self._json:
                results.save_json(self._json)
        except (ValueError, RuntimeError) as error:
            mistakes.append(str(error))
        session.testscollected += len(results.operators) + bool(mistakes)
        for result in sorted(results.operators, key=_rank):
            report = result.report
            if not report.ok:
                self._log(report.op, "failed", result.text(), report.seconds)
            elif result.expected:
                known = ", ".join(sorted({finding.field for finding in result.expected}))
                self._log(report.op, "skipped", known, report.seconds, wasxfail=known)
            elif report.checked == 0:
                reasons = "; ".join(skipped.reason for skipped in report.skipped)
                self._log(report.op, "skipped", reasons, report.seconds)
            else:
                self._log(report.op, "passed", result.text(), report.seconds)
        if mistakes:
            self._log("options", "failed", "\n".join(mistakes), 0)

    def _log(
        self,
        op: str,
        outcome: Literal["passed", "failed", "skipped"],
        text: str,
        seconds: float,
        **extra: Any,
    ) -> None:
        op, text = _engine.printable(op), _engine.printable(text)
        node, place = f"{_FOLDER}::{op}", (_FOLDER, 0, op)
        details: dict[str, Any] = {"failed": text, "skipped": (_FOLDER, 0, text), "passed": None}
        sections = [("Captured stdout call", text)] if outcome == "passed" else []
        hook = self._config.hook
        hook.pytest_runtest_logstart(nodeid=node, location=place)
        call = pytest.TestReport(
            node, place, {}, outcome, details[outcome], "call", sections, seconds, **extra
        )
        hook.pytest_runtest_logreport(report=call)
        # The JUnit writer closes a test at its teardown.
        teardown = pytest.TestReport(node, place, {}, "passed", None, "teardown", sections)
        hook.pytest_runtest_logreport(report=teardown)
        hook.pytest_runtest_logfinish(nodeid=node, location=place)

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        if self._results is None:
            if not self._option.collectonly:
                terminalreporter.write_line("faux audit: not done, since the run ended early")
            return
        terminalreporter.section(_engine.printable(f"faux audit of {', '.join(self._namespaces)}"))
        unchecked = collections.defaultdict(list)
        for result in self._results.operators:
            if result.report.checked == 0 and result.report.ok and not result.expected:
                unchecked[result.report.skipped[0].reason].append(result.report.op)
            elif self._option.verbose > 0 and result.report.ok:
                terminalreporter.write(result.text())
            elif result.report.ok:
                terminalreporter.write(result.findings_text())
        for reason, ops in unchecked.items():
            line = _engine.printable(f"{reason}: {', '.join(ops)}")
            terminalreporter.write_line(textwrap.fill(line, 100, subsequent_indent="  "))
        terminalreporter.write(self._results.totals())
        if self._option.faux_audit_update:
            terminalreporter.write_line(_engine.printable(f"expected failures: {self._expected}"))
