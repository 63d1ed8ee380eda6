from collections.abc import Callable

import torch

class Finding:
    op: str
    call: str
    phase: str
    subject: str
    field: str
    real: str
    fake: str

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

class Mode: ...
class Registration: ...

class Scope:
    def __init__(self, mode: Mode, /) -> None: ...
    def close(self) -> None: ...

class FakeState(Mode):
    def __init__(self, allow_real_inputs: bool, /) -> None: ...
    def from_tensor(self, tensor: torch.Tensor, /) -> torch.Tensor: ...

class Checker(Mode):
    def __init__(
        self,
        ignore_op: Callable[[str], bool] | None,
        check_strides: bool,
        check_aliasing: bool,
        exact: bool,
        keep_going: bool,
        /,
    ) -> None: ...
    def report(self) -> Report: ...

def is_fake(tensor: torch.Tensor, /) -> bool: ...
def in_fake_mode() -> bool: ...
def describe(tensor: torch.Tensor, /) -> str: ...
def register_rule(op: str, rule: Callable[..., object], /) -> Registration: ...
def set_fake_kernel_finder(finder: Callable[[str], Callable[..., object] | None], /) -> None: ...
def set_error_types(unsupported: type, data_dependent: type, mismatch: type, /) -> None: ...
