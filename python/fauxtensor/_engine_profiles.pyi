from typing import ClassVar

import torch

from fauxtensor._engine import Gpu

class MemoryKind:
    parameters: ClassVar[MemoryKind]
    gradients: ClassVar[MemoryKind]
    optimizer_state: ClassVar[MemoryKind]
    other: ClassVar[MemoryKind]

class MemorySample:
    call: int
    total: int
    parameters: int
    gradients: int
    optimizer_state: int
    activations: int
    other: int
    workspace: int
    reserved: int

class Allocations:
    kind: str
    op: str
    module: str
    count: int
    bytes: int

class LiveTensors(Allocations):
    shape: str
    source: str

class Shortage:
    call: int
    op: str
    module: str
    source: str
    requested_bytes: int
    allocated_bytes: int

class Collective:
    name: str
    calls: int
    bytes: int

class Level:
    current: int
    peak: int
    recent_peak: int

class CachingAllocator:
    expands: bool
    allocated: Level
    reserved: Level
    retries: int
    failures: int
    def release_cached(self) -> None: ...
    def reset_peaks(self) -> None: ...
    def blocks(self) -> list[tuple[int, int, int, int, int, bool, str]]: ...
    def history(self) -> list[tuple[str, int, int, int, str]]: ...

class DeviceMemory:
    tensors_at_peak: list[LiveTensors]
    capacity_bytes: int
    shortage: Shortage | None
    device: torch.device
    peak: MemorySample
    peak_op: str
    peak_module: str
    at_peak: list[Allocations]
    peak_tensor_bytes: int
    live: MemorySample
    timeline: list[MemorySample]

class OperatorCost:
    op: str
    forward_calls: int
    backward_calls: int
    forward_flops: int
    backward_flops: int
    calls_without_formula: int

class ProfileReport:
    fits: bool
    collectives: list[Collective]
    devices: list[DeviceMemory]
    operators: list[OperatorCost]
    notes: list[str]
    def __init__(self, gpu: str, /) -> None: ...
    def add_work(self, other: ProfileReport, /) -> None: ...
    def keep_fullest(self, other: ProfileReport, /) -> None: ...
    def share_gpu(self, model: Gpu, index: int, reserved: list[int], /) -> None: ...
    def memory(self, device: torch.device, /) -> DeviceMemory: ...
    def peak_reserved_bytes(self, device: torch.device, /) -> int: ...
    def to_text(self) -> str: ...
    def to_json(self) -> str: ...
    def to_html(self) -> str: ...

class Recorder:
    operators: list[OperatorCost]
    notes: list[str]
    def __init__(self, takes_guests: bool = False, borrows_older: bool = False) -> None: ...
    def add_guest(self) -> None: ...
    def remove_guest(self) -> None: ...
    def sees_this_thread(self) -> bool: ...
    def set_borrowing(self, borrowing: bool, /) -> None: ...
    def log_reserved(self, path: bytes, /) -> None: ...
    def release_cached(self) -> None: ...
    def live_bytes(self, device: torch.device, /) -> int: ...
    def peak_bytes(self, device: torch.device, /) -> int: ...
    def note(self, text: str, /) -> None: ...
    def end_step(self) -> None: ...
    def gpu_indices(self) -> list[int]: ...
    def allocator(self, index: int, /) -> CachingAllocator: ...
    def stop(self) -> None: ...
    def label(self, tensor: torch.Tensor, kind: MemoryKind, module: str, /) -> None: ...
    def enter(self, module: str, /) -> None: ...
    def leave(self) -> None: ...
    def report(self) -> ProfileReport: ...

def source_line() -> str: ...
def note_collective(name: str, nbytes: int, /) -> None: ...
def note_stream(index: int, stream: int, /) -> None: ...
def gpu_moments() -> list[int]: ...
def wait_for_gpu(moments: list[int], /) -> None: ...
