"""The simulated allocator's state and history, as torch.cuda.memory._snapshot gives them."""

from typing import Any

from fauxtensor import _engine

# The number of a private pool stands above those of the streams.
_STREAMS = 1 << 32


def _frames(source: str) -> list[dict[str, object]]:
    file, _, line = source.rpartition(":")
    return [{"filename": file, "line": int(line), "name": ""}] if source else []


def _shortened(address: int) -> int:
    """The viewer keeps 53 bits. Expandable segments lie 2**54 apart, and here 2**42."""
    return (address + ((address + 2**21) >> 54 << 42)) % 2**52


def _segments(index: int, allocator: _engine.CachingAllocator) -> list[dict[str, Any]]:
    segments: list[dict[str, Any]] = []
    end = None
    for address, size, requested, segment, stream, small, source in allocator.blocks():
        # An expandable segment shows as its stretches of mapped pages.
        if address == segment or address != end:
            kind = "small" if small else "large"
            facts = {
                "device": index,
                "address": _shortened(address),
                "stream": stream % _STREAMS,
                "segment_type": kind,
            }
            sizes = dict.fromkeys(
                ("total_size", "allocated_size", "active_size", "requested_size"), 0
            )
            more = {
                "segment_pool_id": (0, stream // _STREAMS),
                "is_expandable": allocator.expands,
                "frames": [],
            }
            segments.append({**facts, **sizes, **more, "blocks": []})
        end, last = address + size, segments[-1]
        last["total_size"] += size
        last["requested_size"] += requested
        last["allocated_size"] = last["active_size"] = last["active_size"] + (requested and size)
        state = "active_allocated" if requested else "inactive"
        block = {"address": _shortened(address), "size": size, "requested_size": requested}
        last["blocks"].append({**block, "state": state, "frames": _frames(source)})
    return segments


def _trace(allocator: _engine.CachingAllocator) -> list[dict[str, object]]:
    trace: list[dict[str, object]] = []
    for action, address, size, stream, source in allocator.history():
        place = {"device_free": address} if action == "oom" else {"addr": _shortened(address)}
        facts = {**place, "size": size, "stream": stream % _STREAMS}
        for each in ("free_requested", action) if action == "free_completed" else (action,):
            trace.append(
                {"action": each, "time_us": len(trace), "frames": _frames(source), **facts}
            )
    return trace


def of(recorder: _engine.Recorder) -> dict[str, Any]:
    allocators = {index: recorder.allocator(index) for index in recorder.gpu_indices()}
    return {
        "segments": [each for item in allocators.items() for each in _segments(*item)],
        "device_traces": [
            _trace(allocators[index]) if index in allocators else []
            for index in range(max(allocators, default=0) + 1)
        ],
    }
