"""What NCCL's process group checks, and the memory that it takes."""

import collections
import weakref
from collections.abc import Iterable
from typing import Any

import torch
import torch.distributed as dist
from torch._prims_common import suggest_memory_format
from torch.utils._pytree import tree_leaves

from fauxtensor import _engine
from fauxtensor._dry_run.pipelines import Message
from fauxtensor._torch_patches.collective_times import GPUS_IN_A_MACHINE

Tensors = list[torch.Tensor]
_MIB = 1 << 20
# Measured on an H200, for a group of one rank.
_FIRST_COMMUNICATOR = 558 * _MIB
_FURTHER_COMMUNICATOR = 389 * _MIB
# From NCCL's source: the buffers of one channel to one peer, in both directions and all
# protocols, and those for reductions in the switch.
_CONNECTION = 12 * _MIB
_SWITCH = 256 * _MIB

_WITHOUT_TYPE = {torch.int16, torch.uint16, torch.uint32, torch.uint64}
_BITWISE = ("BAND", "BOR", "BXOR")
_POINT_TO_POINT = {"send", "recv_", "recv_any_source_"}
_WITH_EACH_PEER = {"alltoall_", "alltoall_base_", "gather_", "scatter_"}
# By the index of the argument that is copied into one flat tensor, or from it.
_FLATTENED = {"allgather_": 0, "reduce_scatter_": 1}
# By the index of the argument that is as large as the other on all ranks together.
_WHOLE = {"_allgather_base_": 0, "_reduce_scatter_base_": 1}

# The back end that the program has asked for, by each simulated group.
backends = weakref.WeakKeyDictionary[Any, str]()


def backend_for(asked: str, device: str) -> str | None:
    if ":" not in asked:
        return asked if asked != "nccl" or device == "cuda" else None
    return dict(part.split(":") for part in asked.split(",")).get(device)


def _describe(tensors: Iterable[torch.Tensor]) -> str:
    return ", ".join(map(_engine.describe, tensors))


def _check_tensor(op: str, tensor: torch.Tensor) -> None:
    if tensor.dtype in _WITHOUT_TYPE:
        raise TypeError(f"NCCL has no type for {_describe([tensor])}, in {op}")
    is_dense = not tensor.is_sparse and torch.ops.aten.is_non_overlapping_and_dense(tensor)
    # `send` and `recv` only warn of a transposed tensor.
    if not is_dense or not (
        op in _POINT_TO_POINT or tensor.is_contiguous(memory_format=suggest_memory_format(tensor))
    ):
        raise ValueError(f"Tensors must be contiguous, and {op} has {_describe([tensor])}")


def _check(op: str, sides: list[Tensors], call: dict[str, Any]) -> None:
    size = call["group"].size()
    for index, side in enumerate(sides):
        for tensor in side if _FLATTENED.get(op) != index else ():
            _check_tensor(op, tensor)
    if "reduce_op" in call:
        kind = call["reduce_op"].op()
        if name := next((n for n in _BITWISE if getattr(dist.ReduceOp, n).value == kind), None):
            raise ValueError(f"NCCL cannot reduce with {name}")
        if kind == dist.ReduceOp.AVG.value and sides[0][0].dtype == torch.bool:
            raise TypeError("NCCL cannot average bools")
    if op in _WHOLE:
        (whole,), (part,) = sides[_WHOLE[op]], sides[1 - _WHOLE[op]]
        if whole.dtype != part.dtype:
            raise TypeError(f"{op} needs one dtype, but has {_describe([whole, part])}")
        if whole.numel() != size * part.numel():
            raise ValueError(
                f"in {op}, {_describe([whole])} must be {size} times {_describe([part])}"
            )
    elif op in _FLATTENED and len(sides[_FLATTENED[op]]) != size:
        raise ValueError(
            f"{op} needs a list of {size} tensors, not of {len(sides[_FLATTENED[op]])}"
        )
    elif op == "alltoall_base_":
        for (tensor,), name in zip(sides, ("output", "input"), strict=True):
            parts = call[f"{name}_split_sizes"]
            if (len(parts), sum(parts)) != (size, len(tensor)) if parts else len(tensor) % size:
                raise RuntimeError(
                    f"the {name} {_describe([tensor])} has no {size} parts of {parts}"
                )


class Nccl:
    def __init__(self, recorder: _engine.Recorder, gpu: _engine.Gpu) -> None:
        self._recorder, self._gpu = recorder, gpu
        # By a GPU, a group's name, and None for the communicator or else a peer.
        self._buffers: set[tuple[int, str, int | None]] = set()
        # Of calls that nobody has waited for: the moment, the first output, and what is held.
        self._held: list[tuple[float, weakref.ref[torch.UntypedStorage], Tensors]] = []
        self.messages: list[Message] = []
        self._counts = collections.Counter[tuple[str, int]]()
        # Of each `recv` that nobody has waited for: its output, its GPU, the peer and its number.
        self._expected: list[tuple[weakref.ref[torch.UntypedStorage], int, int, int]] = []

    def _hold(self, key: tuple[int, str, int | None], nbytes: int) -> None:
        if key not in self._buffers:
            self._buffers.add(key)
            self._recorder.hold_outside(key[0], "NCCL", nbytes)

    def connect(self, group: Any, index: int, peers: Iterable[int] = ()) -> None:
        """A group makes its communicator, and its buffers for a peer, at their first use."""
        if group not in backends or backend_for(backends[group], "cuda") != "nccl":
            return
        gpu, name = self._gpu, group.group_name
        if (index, name, None) not in self._buffers:
            is_first = all(key[0] != index for key in self._buffers)
            nbytes = _FIRST_COMMUNICATOR if is_first else _FURTHER_COMMUNICATOR
            nbytes += (group.size() > 1) * (24 if gpu.nvlink_gigabytes > 0 else 4) * _CONNECTION
            nbytes += (
                group.size() > 2 and gpu.nvlink_gigabytes > 0 and gpu.capability >= 90
            ) * _SWITCH
            self._hold((index, name, None), nbytes)
        for peer in set(peers) - {group.rank()}:
            if (index, name, peer) not in self._buffers:
                is_near = (
                    dist.get_global_rank(group, peer) // GPUS_IN_A_MACHINE
                    == dist.get_rank() // GPUS_IN_A_MACHINE
                )
                # All peers in other machines share one pool.
                key = index, name, peer if is_near else -1
                self._hold(key, (32 if gpu.nvlink_gigabytes > 0 else 4) * _CONNECTION)

    def begin(self, op: str, call: dict[str, Any]) -> Tensors:
        """Gives what the call holds while it runs."""
        group = call["group"]
        if group not in backends or op == "monitored_barrier_":
            return []
        if op == "barrier":
            self.connect(group, torch.cuda.current_device())
            return []
        leaves = [tree_leaves(value) for value in [*call.values()][:2]]
        sides = [side for side in leaves if all(isinstance(t, torch.Tensor) for t in side)]
        tensors = [tensor for side in sides for tensor in side]
        device = tensors[0].device
        if backend_for(backends[group], device.type) is None:
            raise RuntimeError(
                f"the group's back end {backends[group]} cannot take {_describe(tensors[:1])}"
            )
        if backend_for(backends[group], device.type) != "nccl":
            return []
        if op not in _FLATTENED and any(tensor.device != device for tensor in tensors):
            raise ValueError(f"{op} needs its tensors on one GPU, but has {_describe(tensors)}")
        _check(op, sides, call)
        self.connect(group, device.index, self._peers_of(op, call))
        listed = sides[_FLATTENED[op]] if op in _FLATTENED else []
        is_flat = listed and all(tensor.shape == listed[0].shape for tensor in listed)
        held = [listed[0].new_empty(len(listed), *listed[0].shape)] if is_flat else []
        now, reached = max(_engine.gpu_moments(), default=0), max(_engine.host_moments(), default=0)
        self._held = [each for each in self._held if each[0] >= reached and each[1]()]
        if call.get("async_op") and len(sides) == 2 and sides[0]:
            self._held.append((now, weakref.ref(sides[0][0].untyped_storage()), held + sides[1]))
        return held

    @staticmethod
    def _peers_of(op: str, call: dict[str, Any]) -> Iterable[int]:
        group = call["group"]
        if op in _POINT_TO_POINT:
            return [call.get("dst", call.get("src", group.rank()))]
        if op not in _WITH_EACH_PEER:
            return []
        root = call.get("root_rank", group.rank())
        return range(group.size()) if root == group.rank() else [root]

    def see_message(self, name: str, peer: int, tensor: torch.Tensor, end: float) -> None:
        number, self._counts[name, peer] = self._counts[name, peer], self._counts[name, peer] + 1
        if name == "send":
            self.messages.append(Message(end, peer, number, is_needed=False))
        else:
            self._expected.append(
                (weakref.ref(tensor.untyped_storage()), tensor.device.index, peer, number)
            )

    def finish(self, outputs: Tensors | None = None) -> None:
        """The program has waited for the call with these outputs, or else for all."""
        done = [each.untyped_storage() for each in outputs or () if torch.is_tensor(each)]
        for expected in [*self._expected]:
            storage, index, peer, number = expected
            if any(storage() is each for each in done):
                self._expected.remove(expected)
                moment = _engine.stream_moments(index, None)[0]
                self.messages.append(Message(moment, peer, number, is_needed=True))
        self._held = [
            each
            for each in self._held
            if outputs is not None and all(each[1]() is not storage for storage in done)
        ]
