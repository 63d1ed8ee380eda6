# The part of _engine.pyi that is about symbols and inference on metadata.

from collections.abc import Callable, Sequence
from typing import Any, Literal

import torch

from fauxtensor._compilers.arguments import Arguments
from fauxtensor._engine import DeviceProfile, ProfileReport

_Size = int | torch.SymInt

class Guard:
    condition: torch.SymBool
    kind: Literal["branch", "assertion", "assumption"]
    op: str

class SymbolInfo:
    name: str
    min: int | None
    max: int | None
    hint: int | None
    origin: str

class Checkpoint: ...

class Symbols:
    def new(
        self, name: str, *, min: int = 1, max: int | None = None, hint: int | None = None
    ) -> torch.SymInt: ...
    @property
    def list(self) -> Sequence[SymbolInfo]: ...
    @property
    def guards(self) -> Sequence[Guard]: ...
    def admit(self, values: dict[str, int]) -> bool: ...
    def checkpoint(self) -> Checkpoint: ...
    def roll_back(self, checkpoint: Checkpoint) -> None: ...

class SizeTree:
    op: str
    value: int | float
    name: str
    operands: list[SizeTree]

def tree(expression: _Size | torch.SymBool | bool) -> SizeTree: ...
def bounds(size: _Size) -> tuple[int | None, int | None]: ...
def substitute(size: _Size, values: dict[str, _Size]) -> _Size: ...
def take_condition() -> torch.SymBool | None: ...
def prove(condition: torch.SymBool | bool) -> bool | None: ...
def evaluate(expression: torch.SymInt | torch.SymBool | int, values: dict[str, int]) -> int: ...

class SymbolicNode: ...

def parts_of(
    node: SymbolicNode, /
) -> tuple[str, list[SymbolicNode], list[int], int | float | bool | None]: ...
def number_of(node: SymbolicNode, /) -> int: ...
def count_symbols_and_guards(symbols: Symbols, /) -> tuple[int, int]: ...

class Refusal:
    def __init__(self, reason: str, /) -> None: ...
    reason: str
    constants: bool
    other_tensor: bool
    specializes: bool

def composites_kept_whole() -> list[str]: ...

class PyTorchCalls:
    def __init__(
        self,
        fake_type: type,
        make_sample: Callable[[Any, torch.device], dict[str, object]],
        name_of: Callable[[object], str | None],
        find_gpu: Callable[[], DeviceProfile],
        /,
    ) -> None: ...
    def answer(
        self, mode: object, op: object, args: tuple[Any, ...], kwargs: dict[str, Any], /
    ) -> Any: ...
    def copy(self, mode: object, fake: object, /) -> Any: ...
    def relaid(self, mode: object, fake: object, sizes: list[_Size], offset: _Size, /) -> Any: ...

def twin_of_pytorch(fake: torch.Tensor, alias: torch.Tensor | None, /) -> torch.Tensor: ...

class TensorInfo:
    def __init__(
        self,
        sizes: Sequence[_Size],
        *,
        strides: Sequence[_Size] | None = None,
        offset: _Size = 0,
        dtype: torch.dtype = ...,
        device: torch.device | str = "cpu",
        requires_grad: bool = False,
        conj: bool = False,
        neg: bool = False,
        storage: int | None = None,
        storage_bytes: _Size | None = None,
    ) -> None: ...
    sizes: tuple[_Size, ...]
    strides: tuple[_Size, ...]
    offset: _Size
    dtype: torch.dtype
    device: torch.device
    requires_grad: bool
    conj: bool
    neg: bool
    storage: int
    storage_bytes: _Size

def infer(
    op: str,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    cuda: DeviceProfile,
    symbols: Symbols | None,
    /,
) -> Any: ...

class GraphValue:
    name: str
    op: str
    module: str
    node: str
    result: int
    arguments: Arguments
    value: Any

class GraphGuard(Guard):
    node: str

class GraphDifference:
    value: str
    field: str
    stored: str
    inferred: str

class Propagation:
    values: list[GraphValue]
    outputs: list[GraphValue]
    mutations: list[GraphValue]
    gradients: list[GraphValue]
    symbols: Symbols
    guards: list[GraphGuard]
    differences: list[GraphDifference]
    checked: int
    unchecked: int
    notes: list[str]
    profile: ProfileReport | None

class Graph:
    def __init__(self, path: bytes, model: str, /) -> None: ...
    def propagate(
        self,
        inputs: list[tuple[str, dict[int, torch.SymInt], Sequence[_Size] | None]],
        device: torch.device | None,
        cuda: DeviceProfile,
        backward: bool,
        check: bool,
        profile: bool,
        /,
    ) -> Propagation: ...

def differences_of_fakes(
    first: torch.Tensor, second: torch.Tensor, equal: Callable[[Any, Any], bool], exact: bool, /
) -> list[tuple[str, str, str]]: ...
