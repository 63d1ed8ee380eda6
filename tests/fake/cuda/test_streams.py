"""The streams, events and generators of fake CUDA."""

import pytest
import torch

from fauxtensor import FakeMode, is_fake


@pytest.fixture(autouse=True)
def in_a_mode():
    with FakeMode():
        yield


@pytest.mark.parametrize("enter", [torch.cuda.stream, lambda stream: stream])
def test_a_stream_is_current_within_its_block(enter):
    side = torch.cuda.Stream(1, priority=-1)
    assert isinstance(side, torch.cuda.Stream) and side != torch.cuda.Stream(1)
    side.wait_stream(torch.cuda.current_stream())
    with enter(side):
        assert torch.cuda.current_stream() == torch.accelerator.current_stream() == side
        x = torch.ones(2, device="cuda", requires_grad=True)
        loss = x.square().sum()
    assert (x.device.index, side.priority, torch.cuda.current_device()) == (1, -1, 0)
    assert torch.cuda.current_stream(1) == torch.cuda.default_stream(1)
    loss.record_stream(side)
    loss.backward()
    assert is_fake(x.grad)


def test_events_are_done_at_once():
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    start.record()
    with pytest.raises(ValueError, match="recorded"):
        start.elapsed_time(end)
    torch.cuda.Stream().record_event(end).synchronize()
    assert end.query() and start.elapsed_time(end) > 0
    with pytest.raises(ValueError, match="enable_timing"):
        start.elapsed_time(torch.cuda.current_stream().record_event())


def test_generators_keep_a_seed_and_an_offset():
    generator = torch.Generator("cuda").manual_seed(5)
    generator.set_offset(8)
    assert generator.get_state().view(torch.int64).tolist() == [5, 8]
    assert is_fake(torch.randn(3, device="cuda", generator=generator))

    torch.manual_seed(7)
    state = torch.cuda.get_rng_state()
    torch.cuda.manual_seed(9)
    assert torch.cuda.initial_seed() == 9
    torch.cuda.set_rng_state(state)
    assert torch.cuda.default_generators[0].initial_seed() == 7
