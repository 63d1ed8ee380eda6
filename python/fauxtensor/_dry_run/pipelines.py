"""The bubbles of a pipeline. Each stage runs on its own, and then waits for the others here."""

import bisect
import collections
import dataclasses
from collections.abc import Mapping, Sequence

from fauxtensor import _engine

WITHOUT_BUBBLES = "its time leaves out how long it waits for the ranks that send to it"


@dataclasses.dataclass(frozen=True)
class Message:
    """A stage needs a tensor at that moment of its own timeline, or has sent one by then."""

    moment: float
    peer: int
    # Among those from its sender to its receiver.
    number: int
    is_needed: bool


@dataclasses.dataclass
class Delays:
    """By how much a stage is late, from each of some moments on."""

    moments: list[float] = dataclasses.field(default_factory=lambda: [0.0])
    seconds: list[float] = dataclasses.field(default_factory=lambda: [0.0])
    # From here on it needs a message that no run has sent.
    known_until: float = float("inf")

    def before(self, moment: float) -> float:
        return self.seconds[max(bisect.bisect_left(self.moments, moment) - 1, 0)]

    def at(self, moment: float) -> float:
        return self.seconds[bisect.bisect_right(self.moments, moment) - 1]


def delays_of(stages: Mapping[int, Sequence[Message]]) -> dict[int, Delays]:
    delays = {rank: Delays() for rank in stages}
    left = {rank: collections.deque(messages) for rank, messages in stages.items()}
    arrivals: dict[tuple[int, int, int], float] = {}

    def advance(rank: int) -> bool:
        messages, own, count = left[rank], delays[rank], len(left[rank])
        while messages:
            first = messages[0]
            if not first.is_needed:
                arrivals[rank, first.peer, first.number] = first.moment + own.seconds[-1]
            elif (arrival := arrivals.get((first.peer, rank, first.number))) is None:
                break
            elif arrival - first.moment > own.seconds[-1]:
                own.moments.append(max(first.moment, own.moments[-1]))
                own.seconds.append(arrival - first.moment)
            messages.popleft()
        return len(messages) < count

    while sum(map(advance, stages)):
        pass
    for rank, messages in left.items():
        if messages:
            delays[rank].known_until = messages[0].moment
    return delays


def add_bubbles(report: _engine.ProfileReport, delays: Delays) -> None:
    ends = [end for end in report.ends_of_steps or [report.seconds] if end <= delays.known_until]
    if len(ends) < min(max(len(report.ends_of_steps), 1), 2):
        report.notes += [WITHOUT_BUBBLES]
        return
    late = [delays.before(end) for end in ends]
    bubble = (late[-1] - late[0]) / (len(late) - 1) if len(late) > 1 else late[0]
    report.step_time.bubble_seconds = bubble
    report.step_time.seconds += bubble
    report.seconds += delays.seconds[-1]
