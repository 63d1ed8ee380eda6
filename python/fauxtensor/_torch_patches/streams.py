"""Streams and events of fake CUDA. They order the work on the timelines of profiles."""

import itertools
import threading
from typing import Any, Self

import torch

from fauxtensor import _engine
from fauxtensor._core.diversions import Function, When, divert
from fauxtensor._torch_patches.cuda import index_of, stand_in

_LEAST_MILLISECONDS = 0.0005
_stream_ids = itertools.count(1)


class FakeEvent(torch.cuda.Event):
    def __new__(cls, *_args: object, **_kwargs: object) -> Self:
        base: Any = torch._C._CudaEventBase if torch.backends.cuda.is_built() else object
        event: Self = base.__new__(cls)
        return event

    def __init__(self, enable_timing: bool = False, *_args: object, **_kwargs: object) -> None:
        self._is_timed = enable_timing
        self._device: torch.device | None = None
        self._moments: list[float] = []

    @property
    def device(self) -> torch.device | None:  # type: ignore[override]
        return self._device

    def record(self, stream: torch.Stream | None = None) -> None:
        stream = stream or _current_stream()
        self._device = stream.device
        self._moments = _engine.stream_moments(stream.device_index, stream.stream_id)

    def wait(self, stream: torch.Stream | None = None) -> None:
        stream = stream or _current_stream()
        _engine.wait_on_stream((stream.device_index, stream.stream_id), self._moments)

    def query(self) -> bool:
        return True

    def synchronize(self) -> None:
        _engine.wait_on_host(self._moments)

    def elapsed_time(self, end_event: Any) -> float:
        """In milliseconds. Outside a profile no time passes, so it is the least that CUDA tells."""
        if not (self._is_timed and end_event._is_timed):
            raise ValueError("elapsed_time needs two events that were made with enable_timing")
        if self._device is None or end_event._device is None:
            raise ValueError("elapsed_time needs two events that have been recorded")
        pairs = zip(self._moments, end_event._moments, strict=False)
        return next((1000 * (end - start) for start, end in pairs), 0) or _LEAST_MILLISECONDS


class FakeStream(torch.cuda.Stream, torch.Stream):
    priority = 0

    def __new__(cls, device: torch.types.Device = None, priority: int = 0, **identity: int) -> Self:
        number = identity["stream_id"] if "stream_id" in identity else next(_stream_ids)
        stream = _engine.new_stream(cls, number, index_of(identity.get("device_index", device)))
        stream.priority = priority
        return stream

    def __init__(self, *_args: object, **_kwargs: object) -> None:
        self._outer: list[tuple[int, torch.Stream]] = []

    @property
    def cuda_stream(self) -> int:  # type: ignore[override]
        return self.stream_id

    def __eq__(self, other: object) -> bool:
        return isinstance(other, torch.Stream) and (self.stream_id, self.device) == (
            other.stream_id,
            other.device,
        )

    def __hash__(self) -> int:
        return hash((self.stream_id, self.device))

    def __enter__(self) -> Self:
        self._outer.append((index_of(None), _current_stream(self.device)))
        _set_stream(self)
        return self

    def __exit__(self, *exception: object) -> None:
        index, stream = self._outer.pop()
        _set_stream(stream)
        _engine.exchange_cuda_device(index)

    def record_event(self, event: Any = None) -> Any:
        event = FakeEvent() if event is None else event
        event.record(self)
        return event

    def query(self) -> bool:
        return True

    def synchronize(self) -> None:
        _engine.wait_on_host(_engine.stream_moments(self.device_index, self.stream_id))


class _CurrentStreams(threading.local):
    def __init__(self) -> None:
        self.by_device: dict[int, torch.Stream] = {}


_current = _CurrentStreams()


@stand_in("cuda:synchronize", "accelerator:synchronize")
def _synchronize(device: torch.types.Device = None) -> None:
    _engine.wait_on_host(_engine.gpu_moments())


@stand_in("cuda:default_stream")
def _default_stream(device: torch.types.Device = None) -> torch.Stream:
    return FakeStream(device, stream_id=0)


@stand_in("cuda:current_stream", "accelerator:current_stream")
def _current_stream(device: torch.types.Device = None) -> torch.Stream:
    return _current.by_device.get(index_of(device)) or _default_stream(device)


@stand_in("cuda:set_stream", "accelerator:set_stream")
def _set_stream(stream: torch.Stream | None) -> None:
    if stream is not None:
        _current.by_device[stream.device_index] = stream
        _engine.note_stream(stream.device_index, stream.stream_id)
        _engine.exchange_cuda_device(stream.device_index)


@stand_in("cuda:_set_stream_by_id")
def _set_stream_by_id(stream_id: int, device_index: int, device_type: int) -> None:
    _set_stream(FakeStream(device_index, stream_id=stream_id))


@stand_in("cuda:Stream.priority_range", only_if=torch.backends.cuda.is_built())
def _priority_range(*_kind: type) -> tuple[int, int]:
    return 0, -3


@divert(When.IN_FAKE_MODE, "torch.cuda:Stream.__new__")
def _new_stream(_original: Function, _kind: type, *args: Any, **kwargs: Any) -> object:
    return FakeStream(*args, **kwargs)


@divert(When.IN_FAKE_MODE, "torch.cuda:Event.__new__")
def _new_event(_original: Function, _kind: type, *args: Any, **kwargs: Any) -> object:
    return FakeEvent(*args, **kwargs)
