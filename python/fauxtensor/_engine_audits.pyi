# The part of _engine.pyi that is about CrossRef and audits.

from collections.abc import Callable
from typing import Literal

import torch

from fauxtensor._engine import Mode

class Finding:
    op: str
    call: str
    phase: str
    subject: str
    field: str
    real: str
    fake: str
    check: str
    severity: Literal["error", "warning"]
    count: int
    variations: list[str]
    cpp_reproducer: str
    python_reproducer: str
    suggested_fix: str

class Note:
    op: str
    text: str

class Skipped:
    op: str
    reason: str
    count: int

class Report:
    ok: bool
    unchecked: int
    findings: list[Finding]
    skipped: list[Skipped]
    checked: int
    notes: list[Note]
    op: str
    seconds: float
    def to_json(self) -> str: ...
    def to_junit(self) -> str: ...

class Bisection:
    stage: str
    subsystem: str
    number: int | None
    description: str

class FakeSide: ...

class CrossRefOptions:
    def __init__(
        self,
        ignore_op: Callable[[str], bool] | None,
        check_strides: bool,
        check_aliasing: bool,
        exact: bool,
        keep_going: bool,
        record: bool,
        check_storage: bool,
        /,
    ) -> None: ...

class Checker(Mode):
    def __init__(self, options: CrossRefOptions, side: FakeSide, /) -> None: ...
    def report(self) -> Report: ...
    def save_trace(self, path: str, /) -> None: ...

_Table = dict[str, Callable[..., object]]
_Tolerance = tuple[float, float]
_Model = Callable[[list[torch.Tensor]], list[torch.Tensor | str]]

class DecompositionChecker(Mode):
    def __init__(
        self, table: _Table, tolerances: dict[str, _Tolerance], /, *switches: bool
    ) -> None: ...
    def report(self) -> Report: ...
    def missing(self) -> list[str]: ...

class StageSearch:
    def __init__(self, table: _Table, options: CrossRefOptions, side: FakeSide, /) -> None: ...
    def add_stage(self, stage: str, subsystems: list[str], /) -> None: ...
    def enabled(self, stage: str, /) -> bool: ...
    def applies(self, stage: str, subsystem: str, description: str, /) -> bool: ...
    def run(self, test: Callable[[], bool], /) -> Bisection: ...

def own_side(name: str, /) -> FakeSide: ...
def torch_side(runner: Callable[[str, bool], object], /) -> FakeSide: ...

class AuditTask:
    def __init__(
        self,
        op: str,
        args: tuple[object, ...],
        kwargs: dict[str, object],
        side: FakeSide,
        options: object,
        count_warnings: Callable[[], int],
        /,
    ) -> None: ...
    def run(self, spawn: Callable[[str], int], /) -> Report: ...
    def serve(self, journal: str, imports: str, /) -> None: ...

class Sample:
    traits: list[str]
    cost: tuple[int, int]
    def arguments(self) -> list[object]: ...

class Collected:
    samples: list[Sample]
    trouble: str
    failing: list[Sample]
    def calls(self, op: str, /) -> Report: ...

class OperatorResult:
    report: Report
    expected: list[Finding]
    def text(self) -> str: ...
    def findings_text(self) -> str: ...

class Results:
    operators: list[OperatorResult]
    def __init__(self, reports: list[Report], /) -> None: ...
    def expect(self, path: str, /) -> None: ...
    def update_expected(self, path: str, /) -> None: ...
    def save_json(self, path: str, /) -> None: ...
    def totals(self) -> str: ...

def become_child() -> None: ...
def decline_audit(journal: str, reason: str, /) -> None: ...
def start_collecting(
    namespaces: list[str], side: FakeSide, is_capturing: Callable[[], bool], /
) -> None: ...
def stop_collecting() -> dict[str, Collected]: ...
def rank_of(finding: Finding, /) -> int: ...
def printable(text: str, /) -> str: ...
def check_expected(path: str, /) -> None: ...
def pins_for(op: str, pins: list[str], /) -> list[str]: ...
def failed_audit(op: str, error: str, /) -> Report: ...
def skipped_audit(op: str, reason: str, /) -> Report: ...

class Derivation:
    ok: bool
    op: str
    report: str
    python: str
    cpp: str
    def __init__(self, op: str, report: str, python: str, cpp: str, /) -> None: ...

DERIVATION_SECONDS: float

def derive(
    op: str, calls: list[tuple[tuple[object, ...], dict[str, object]]], seconds: float, /
) -> Derivation: ...
def lacks_fake_kernel(op: str, /) -> bool: ...
def check_is_own_module(path: str, /) -> None: ...
def write_kernels(path: str, derivations: list[Derivation], /) -> None: ...
def check_model(
    reference: _Model,
    candidate: _Model,
    inputs: list[torch.Tensor],
    names: list[str],
    tolerance: _Tolerance | None,
    low_precision: torch.dtype | None,
    check_strides: bool,
    check_aliasing: bool,
    check_gradients: bool,
    unchecked: list[str],
    /,
) -> Report: ...
