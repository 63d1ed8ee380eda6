"""Rules for the collectives of torch.distributed. They send nothing, and take their time on a
profile's timeline.

What a rank receives is unknown. On a simulated group, every rank is taken to hold the same values.
"""

import dataclasses
import functools
import importlib
import itertools
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.distributed as dist
from torch.utils._pytree import tree_leaves

from fauxtensor import _engine
from fauxtensor._core.assuming import assuming_mode
from fauxtensor._torch_patches.collective_times import Links, seconds_of
from fauxtensor._torch_patches.cuda import current_gpu

Tensors = list[torch.Tensor]
# Gives the outputs their values, from the inputs and the call's arguments by name.
Fill = Callable[[Tensors, Tensors, dict[str, Any]], None]


def _keep(_outputs: Tensors, _inputs: Tensors, _call: dict[str, Any]) -> None:
    return None


def _unknown(outputs: Tensors, _inputs: Tensors, _call: dict[str, Any]) -> None:
    for output in outputs:
        _engine.forget_values(output)


def _gather(outputs: Tensors, inputs: Tensors, _call: dict[str, Any]) -> None:
    """An output has one rank's input, or those of all ranks."""
    for index, output in enumerate(outputs):
        source = inputs[index % len(inputs)]
        if source.numel() > 0 and output.numel() % source.numel() == 0 and output.is_contiguous():
            output.view(-1, source.numel()).copy_(source.reshape(1, -1))
        else:
            _engine.forget_values(output)


def _reduce(outputs: Tensors, inputs: Tensors, call: dict[str, Any]) -> None:
    kind = call["reduce_op"].op()
    if kind == dist.ReduceOp.SUM.value:
        for output in outputs:
            if output.dtype != torch.bool:
                output.mul_(call["group"].size())
    elif kind not in {
        each.value for each in (dist.ReduceOp.AVG, dist.ReduceOp.MIN, dist.ReduceOp.MAX)
    }:
        _unknown(outputs, inputs, call)


def _exchange(outputs: Tensors, inputs: Tensors, call: dict[str, Any]) -> None:
    """Every rank sends this one what this one sends itself."""
    rank, size = call["group"].rank(), call["group"].size()
    if len(inputs) > 1:
        _gather(outputs, [inputs[rank]], call)
    else:
        own = inputs[0].split(call["input_split_sizes"] or max(len(inputs[0]) // size, 1))
        _gather(outputs, [own[min(rank, len(own) - 1)]], call)


@dataclasses.dataclass(frozen=True)
class _Collective:
    name: str
    fill: Fill
    # Whether the second argument has the inputs. Else the first is both.
    has_inputs: bool = False


_COLLECTIVES = {
    "_allgather_base_": _Collective("all_gather", _gather, has_inputs=True),
    "allgather_": _Collective("all_gather", _gather, has_inputs=True),
    "allgather_coalesced_": _Collective("all_gather", _gather, has_inputs=True),
    "allgather_into_tensor_coalesced_": _Collective("all_gather", _gather, has_inputs=True),
    "gather_": _Collective("gather", _gather, has_inputs=True),
    "_reduce_scatter_base_": _Collective("reduce_scatter", _unknown, has_inputs=True),
    "reduce_scatter_": _Collective("reduce_scatter", _unknown, has_inputs=True),
    "reduce_scatter_tensor_coalesced_": _Collective("reduce_scatter", _unknown, has_inputs=True),
    "scatter_": _Collective("scatter", _gather, has_inputs=True),
    "alltoall_": _Collective("all_to_all", _exchange, has_inputs=True),
    "alltoall_base_": _Collective("all_to_all", _exchange, has_inputs=True),
    "allreduce_": _Collective("all_reduce", _reduce),
    "allreduce_coalesced_": _Collective("all_reduce", _reduce),
    "reduce_": _Collective("reduce", _reduce),
    "broadcast_": _Collective("broadcast", _keep),
    "send": _Collective("send", _keep),
    "recv_": _Collective("recv", _unknown),
    "recv_any_source_": _Collective("recv", _unknown),
    "barrier": _Collective("barrier", _keep),
    "monitored_barrier_": _Collective("barrier", _keep),
}

# The ranks that this one has sent to or received from, one by one.
peers: set[int] = set()
# What a rule makes has unknown values, so a functional collective's arrive when it is waited for.
_on_their_way = weakref.WeakKeyDictionary[torch.UntypedStorage, torch.Tensor | None]()
_ranks = weakref.WeakKeyDictionary[Any, Sequence[int]]()
_lanes = weakref.WeakKeyDictionary[Any, dict[tuple[int, str] | None, int]]()
_lane_numbers = itertools.count(1)
_MOST_CARRIED_ITEMS = 1 << 16


def finished_work(result: object) -> torch.ScriptObject:
    future: torch.futures.Future[object] = torch.futures.Future()
    future.set_result(result)
    return torch._C._distributed_c10d._create_work_from_future(future).boxed()  # type: ignore[attr-defined, no-any-return]


def results_of(op: torch._ops.OpOverload, first: object) -> object:
    """What such an operator returns, if `first` is its first argument."""
    work = finished_work(tree_leaves(first))
    return (None, work, (first, work))[len(op._schema.returns)]


def _is_known(tensor: torch.Tensor) -> bool:
    return bool(_engine.has_known_values(tensor))


def _is_known_flag(tensor: torch.Tensor) -> bool:
    is_integer = not (tensor.is_floating_point() or tensor.is_complex())
    return tensor.numel() == 1 and is_integer and _is_known(tensor)


def _ranks_of(group: Any) -> Sequence[int]:
    if group not in _ranks:
        try:
            _ranks[group] = dist.get_process_group_ranks(group)
        except KeyError:
            _ranks[group] = range(group.size())
    return _ranks[group]


def _take_time(name: str, nbytes: int, outputs: Tensors, call: dict[str, Any]) -> None:
    group, assuming = call["group"], assuming_mode()
    if group.size() == 1 or not outputs or not outputs[0].is_cuda:
        return
    ranks, peer = _ranks_of(group), call.get("dst", call.get("src"))
    # A communicator does one thing at a time, and has another for each peer.
    lanes = _lanes.setdefault(group, {})
    if (way := (peer, name) if peer is not None else None) not in lanes:
        lanes[way] = -next(_lane_numbers)
    if peer is not None:
        ranks = [ranks[group.rank()], ranks[peer]]
    links = Links(*assuming.link_speeds()) if assuming else Links()
    seconds = seconds_of(name, nbytes, ranks, current_gpu(), links)
    lane = outputs[0].device.index, lanes[way]
    ends = _engine.run_collective(name, lane, seconds, [] if name == "send" else outputs)
    if assuming is not None and peer is not None and ends:
        assuming.see_message(name, ranks[1], outputs[0], ends[0])
    if not call.get("async_op", True):
        _engine.wait_for_collectives(outputs[0])


def _run(op: torch._ops.OpOverload, collective: _Collective, *args: Any) -> object:
    call = dict(zip((each.name for each in op._schema.arguments), args, strict=True))
    call["group"] = group = dist.ProcessGroup.unbox(call["process_group"])
    outputs = tree_leaves(args[0])
    inputs = tree_leaves(args[1]) if collective.has_inputs else outputs
    assuming = assuming_mode()
    _held = assuming and assuming.begin_collective(op._opname, call)
    nbytes = max(sum(tensor.nbytes for tensor in side) for side in (inputs, outputs))
    _engine.note_collective(
        collective.name, 0 if collective.name == "barrier" else nbytes, group.size()
    )
    if assuming is not None and (peer := call.get("dst", call.get("src"))) is not None:
        peers.add(dist.get_global_rank(group, peer))

    receives_nothing = collective.name == "send" or call.get("root_rank") == group.rank()
    if collective.fill is _keep and (assuming is not None or receives_nothing):
        pass
    elif assuming is not None and collective.name == "recv" and all(map(_is_known_flag, outputs)):
        # The stages of a pipeline vote so in 2.14, and an assumed 1 would overrule this one.
        assuming.note(
            "a single integer that is received is assumed to keep the value of its buffer"
        )
    elif (assuming is not None or group.size() == 1) and inputs and all(map(_is_known, inputs)):
        if assuming is not None and collective.fill is not _unknown:
            assuming.note("every rank is assumed to hold the same values")
        with torch.no_grad():
            collective.fill(outputs, inputs, call)
    else:
        _unknown(outputs, inputs, call)
    _take_time(collective.name, nbytes, outputs, call)
    return results_of(op, args[0])


def _run_composite(op: torch._ops.OpOverload, /, *args: object, **kwargs: object) -> object:
    """Its kernel allocates what the real call does, and calls the collectives above."""
    results = op._op_dk(torch._C.DispatchKey.CompositeExplicitAutograd, *args, **kwargs)
    if op is torch.ops._c10d_functional.wait_tensor.default:
        _engine.wait_for_collectives(results)
    if (assuming := assuming_mode()) is None:
        return results
    if op is torch.ops._c10d_functional.wait_tensor.default:
        assuming.end_collective([results])
    for result in tree_leaves(results):
        if not _engine.is_fake_object(result) or result.numel() > _MOST_CARRIED_ITEMS:
            continue
        if op is not torch.ops._c10d_functional.wait_tensor.default:
            _on_their_way[result.untyped_storage()] = _engine.read_values(result, torch.clone)
            continue
        values = _on_their_way.pop(result.untyped_storage(), None)
        if values is not None and values.shape == result.shape:
            result.detach().copy_(values)
    return results


def _arrived(result: torch.Tensor) -> object:
    """The real call wraps a result that is on its way. PyTorch holds it until someone waits."""
    return torch.ops._c10d_functional.wait_tensor(result).detach()


@functools.cache
def register_rules() -> list[_engine.Registration]:
    importlib.import_module("torch.distributed._functional_collectives")
    rules: list[tuple[str, Callable[..., object]]] = []
    for name in torch._C._dispatch_get_all_op_names():
        namespace, _, short = name.partition("::")
        if namespace == "c10d" and short in _COLLECTIVES:
            op = getattr(torch.ops.c10d, short).default
            rules.append((name, functools.partial(_run, op, _COLLECTIVES[short])))
        elif name == "_c10d_functional::_wrap_tensor_autograd":
            rules.append((name, _arrived))
        elif namespace in {"_c10d_functional", "_dtensor"} and "." not in short:
            op = getattr(getattr(torch.ops, namespace), short).default
            if op.has_kernel_for_dispatch_key(torch._C.DispatchKey.CompositeExplicitAutograd):
                rules.append((name, functools.partial(_run_composite, op)))
    return [_engine.register_rule(name, rule) for name, rule in rules]
