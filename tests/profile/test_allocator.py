"""The simulated allocator, against traces of the real one. record_allocator.py made them."""

import gzip
import json
import pathlib

import pytest

from fauxtensor import _engine

MIB = 1 << 20
TRACES = json.loads(
    gzip.decompress(
        (pathlib.Path(__file__).parent / "testdata/allocator_traces.json.gz").read_bytes()
    )
)


@pytest.mark.parametrize("settings", TRACES)
def test_each_block_lies_where_the_real_one_does(settings):
    allocator = _engine.CachingAllocator(1 << 30, settings)
    for number, (action, *details, allocated, reserved) in enumerate(TRACES[settings]["events"]):
        if action == "allocate":
            address, size, stream = details
            # Only the first block of a new segment takes its address from here.
            allocator.set_next_segment(address)
            assert allocator.allocate(size, stream) == address, number
        elif action == "free":
            allocator.free(*details)
        else:
            allocator.release_cached()
        levels = (allocator.allocated.current, allocator.reserved.current)
        assert levels == (allocated, reserved), number
    assert (allocator.retries, allocator.failures) == (TRACES[settings]["retries"], 0)


def test_holes_between_live_blocks_cause_a_failure():
    failures = []
    for settings in "", "expandable_segments:True":
        allocator = _engine.CachingAllocator(420 * MIB, settings)
        allocator.free(allocator.allocate(400 * MIB, 0))
        blocks = [allocator.allocate(100 * MIB, 0) for _ in range(4)]
        allocator.free(blocks[0])
        allocator.free(blocks[2])
        allocator.allocate(200 * MIB, 0)
        failures.append(allocator.failures)
    assert failures == [1, 0]


@pytest.mark.parametrize("settings", ["expandable_segments:yes", "max_split_size_mb:-1"])
def test_a_bad_setting_is_named(settings):
    with pytest.raises(ValueError, match=settings.replace(":", ".*")):
        _engine.CachingAllocator(MIB, settings)


@pytest.mark.parametrize("settings", ["no_such_option:1", "roundup_power2_divisions:[256:3]"])
def test_what_pytorch_refuses_is_refused(settings):
    with pytest.raises(ValueError, match=settings.partition(":")[0]):
        _engine.CachingAllocator(MIB, settings)
