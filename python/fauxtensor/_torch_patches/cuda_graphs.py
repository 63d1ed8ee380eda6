"""CUDA graphs and private pools of fake CUDA."""

import collections
import contextlib
import itertools
import threading
import weakref
from collections.abc import Iterator, Sequence
from typing import Any, NoReturn
from unittest import mock

import torch

from fauxtensor import _engine
from fauxtensor._core.assuming import assuming_mode
from fauxtensor._core.diversions import Function, refine, while_modes_are_open
from fauxtensor._torch_patches import streams  # noqa: F401 (it declares what is refined here)
from fauxtensor._torch_patches.cuda import index_of, stand_in

_HAS_CUDA = torch.backends.cuda.is_built()
PoolId = tuple[int, int]
_numbers = itertools.count(1)
_users: collections.Counter[int] = collections.Counter()
# By device, the pool and the stream that all compiled graphs share, and their results.
_shared: dict[int, tuple["FakePool", torch.cuda.Stream]] = {}
_compiled_results = weakref.WeakSet[torch.UntypedStorage]()


class _Thread(threading.local):
    def __init__(self) -> None:
        self.pools: list[int] = []
        self.is_capturing = False


_thread = _Thread()


@stand_in("cuda:graph_pool_handle")
def _new_pool_id() -> PoolId:
    return 0, next(_numbers)


def _release(number: int) -> None:
    _users[number] -= 1
    if _users[number] == 0:
        del _users[number]
        _engine.give_up_pool(number)


@stand_in("_C:_cuda_beginAllocateCurrentThreadToPool", only_if=_HAS_CUDA)
def _enter_pool(index: int, pool: PoolId) -> None:
    _users[pool[1]] += 1
    _thread.pools.append(pool[1])
    _engine.note_pool(index, pool[1])


@stand_in("_C:_cuda_endAllocateToPool", only_if=_HAS_CUDA)
def _leave_pool(index: int, _pool: PoolId) -> None:
    _thread.pools.pop()
    _engine.note_pool(index, _thread.pools[-1] if _thread.pools else 0)


@stand_in("_C:_cuda_releasePool", only_if=_HAS_CUDA)
def _release_pool(_index: int, pool: PoolId) -> None:
    _release(pool[1])


class FakePool:
    """Stands for a torch.cuda.MemPool."""

    allocator_device = None

    def __init__(self, *_args: object, **_kwargs: object) -> None:
        self.id = _new_pool_id()
        _users[self.id[1]] += 1
        weakref.finalize(self, _release, self.id[1])

    def use_count(self) -> int:
        return _users[self.id[1]]

    def snapshot(self, include_traces: bool = True) -> list[dict[str, Any]]:
        segments = torch.cuda.memory_snapshot()
        return [each for each in segments if each["segment_pool_id"] == self.id]


def _new_pool(kind: Any, /, *args: object, **kwargs: object) -> object:
    return FakePool() if _engine.in_fake_mode() else kind.__base__.__new__(kind)


def _refuse_in_capture(what: str) -> NoReturn:
    raise RuntimeError(f"CUDA error: operation not permitted when stream is capturing ({what})")


class FakeGraph:
    """Stands for a torch.cuda.CUDAGraph."""

    def __init__(self, keep_graph: bool = False, num_rng_states: int = 8) -> None:
        self._graph: _engine.CudaGraph | None = None

    def capture_begin(
        self,
        pool: PoolId | FakePool | None = None,
        capture_error_mode: str = "global",
        check_input_liveness: bool = False,
    ) -> None:
        if self._graph is not None:
            raise RuntimeError("This CUDAGraph instance already owns a captured graph")
        if torch.cuda.current_stream() == torch.cuda.default_stream():
            raise RuntimeError("CUDA graphs must be captured on a non-default stream")
        if _thread.is_capturing:
            _refuse_in_capture("another capture")
        pool = pool.id if isinstance(pool, FakePool) else pool
        self._pool, self._graph = pool or _new_pool_id(), _engine.CudaGraph()
        _enter_pool(index_of(None), self._pool)
        self._release = weakref.finalize(self, _release, self._pool[1])
        _thread.is_capturing = True
        self._graph.begin_capture()

    def _captured(self, method: str) -> _engine.CudaGraph:
        if self._graph is None:
            raise RuntimeError(f"Called CUDAGraph::{method} without a preceding successful capture")
        return self._graph

    def capture_end(self) -> None:
        self._captured("capture_end").end_capture()
        _thread.is_capturing = False
        _leave_pool(index_of(None), self._pool)

    def replay(self) -> None:
        self._captured("replay").replay()
        if (mode := assuming_mode()) is not None:
            mode.see_replay()

    def pool(self) -> PoolId:
        self._captured("pool")
        return self._pool

    def reset(self) -> None:
        if self._graph is not None:
            self._release()
        self._graph = None

    def _nothing(self, *_args: object) -> None:
        return None

    instantiate = enable_debug_mode = debug_dump = register_generator_state = _nothing


class CompiledGraph:
    """Stands for one of Inductor's, which manages its pool by addresses.

    Its wrapper runs in the pool at each call. The second call with the same sizes is the capture.
    """

    def __init__(
        self, model: Function, _inputs: object, static_input_idxs: Sequence[int], **options: Any
    ) -> None:
        self._model, self._index = model, options["device_index"]
        self._in_place = {*static_input_idxs, *options["mutated_input_idxs"]}
        self._calls: collections.Counter[tuple[int, ...]] = collections.Counter()

    def _needs_copy(self, place: int, value: object) -> bool:
        is_moving = place not in self._in_place and isinstance(value, torch.Tensor)
        return is_moving and value.untyped_storage() not in _compiled_results  # type: ignore[attr-defined]

    def __call__(self, inputs: list[Any]) -> object:
        if self._index not in _shared:
            _shared[self._index] = FakePool(), torch.cuda.Stream(self._index)
        pool, stream = _shared[self._index]
        self._calls[sizes := tuple(each for each in inputs if isinstance(each, int))] += 1
        _engine.free_workspaces()
        if self._calls[sizes] == 2:
            torch.cuda.empty_cache()
        stream.wait_stream(torch.cuda.current_stream(self._index))
        with torch.cuda.stream(stream), torch.cuda.use_mem_pool(pool, self._index):  # type: ignore[arg-type]
            for place in range(len(inputs)) if self._calls[sizes] > 1 else ():
                if self._needs_copy(place, inputs[place]):
                    inputs[place] = torch._prims_common.clone_preserve_strides(inputs[place])
            results = self._model(inputs)
        torch.cuda.current_stream(self._index).wait_stream(stream)
        _engine.free_workspaces()
        _compiled_results.update(
            r.untyped_storage() for r in results if isinstance(r, torch.Tensor)
        )
        return results


def _synchronize(original: Function, /, *args: object, **kwargs: object) -> object:
    if _thread.is_capturing:
        _refuse_in_capture("torch.cuda.synchronize")
    return original(*args, **kwargs)


@while_modes_are_open
@contextlib.contextmanager
def _while_open() -> Iterator[None]:
    """MemPool has no constructor of its own to divert, and `graph` keeps a stream for good."""
    stream = torch.cuda.graph.default_capture_stream
    with (
        mock.patch.object(torch.cuda.MemPool, "__new__", staticmethod(_new_pool)),
        mock.patch.object(torch.cuda.graph, "default_capture_stream", stream),
    ):
        try:
            yield
        finally:
            _shared.clear()


refine("torch.cuda:synchronize", _synchronize)
stand_in("cuda:CUDAGraph.__new__")(lambda _kind, *args, **options: FakeGraph(*args, **options))
stand_in("cuda:is_current_stream_capturing")(lambda: _thread.is_capturing)
stand_in("_C:_cuda_clearCublasWorkspaces", only_if=_HAS_CUDA)(_engine.free_workspaces)
stand_in("_C:_cuda_getCurrentRawStream", only_if=_HAS_CUDA)(lambda index: 0)
