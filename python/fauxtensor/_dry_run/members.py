"""What the processes of a dry run leave in its folder, and the one report that follows from that.

By its number, a process has these files in processes/:
    N.life      lines of a time and an event, such as "started" or "ended 0"
    N.reserved  lines of a time, a GPU and the bytes that the allocator then reserves on it
    N.record    a pickled Record, unless the process was killed first
"""

import collections
import contextlib
import dataclasses
import math
import os
import pathlib
import pickle
import signal
import time
from collections.abc import Callable, Iterable, Iterator, Sequence

from fauxtensor import _engine
from fauxtensor._core.traces import Span
from fauxtensor._dry_run import idleness
from fauxtensor._dry_run.containment import linux
from fauxtensor._dry_run.pipelines import Message
from fauxtensor._dry_run.settings import Settings

# It asks a process for its record. One that cannot answer ignores it.
RECORD_SIGNAL = signal.SIGURG
OUTLASTS = "was waiting when the run ended, and its later work is not counted"
_IDLE_SECONDS = 0.3
_SECONDS_TO_START = 2
_SECONDS_TO_ANSWER = 5
_NOT_JOINED = "a process that uses torch could not join the dry run"


@dataclasses.dataclass(frozen=True)
class Record:
    report: _engine.ProfileReport
    steps: int
    is_stopped: bool
    # Whether it has an optimizer, and has made no step.
    lacks_steps: bool
    # How often it ran out of memory, and whether it has done work since.
    failures: int
    has_recovered: bool
    option_value: int | None
    # The kind of error that has ended it, and where.
    failure: str
    # In its process group, if it has one.
    rank: int | None
    unused_assumptions: set[str]
    # Why the process could not go on, or its figures fall short.
    troubles: set[str]
    refused_hosts: set[str]
    snapshot: bytes
    spans: list[Span]
    messages: list[Message]
    # The ranks that it exchanged tensors with, one to one.
    peers: set[int]
    sent_objects: dict[tuple[int, int], list[bytes]]
    # Which sent_objects it lacks, if any.
    waits: str


class Member:
    def __init__(self, folder: pathlib.Path, number: int) -> None:
        self.number, self._stem = number, f"{folder}/processes/{number}"

    def file(self, kind: str) -> pathlib.Path:
        return pathlib.Path(f"{self._stem}.{kind}")

    def tell(self, event: str, moment: float | None = None) -> None:
        # A process may outlast the run's folder.
        with contextlib.suppress(OSError), self.file("life").open("a") as life:
            life.write(f"{moment or time.monotonic()} {event}\n")

    def _lines(self, kind: str) -> list[list[str]]:
        with contextlib.suppress(FileNotFoundError):
            return [line.split() for line in self.file(kind).read_text().split("\n")[:-1]]
        return []

    def moments_of(self, event: str) -> list[float]:
        return [float(line[0]) for line in self._lines("life") if line[1] == event]

    def reserved(self) -> list[tuple[float, int, int]]:
        return [(float(when), int(gpu), int(size)) for when, gpu, size in self._lines("reserved")]

    @property
    def uses_gpu(self) -> bool:
        return self.file("reserved").exists()

    @property
    def has_failed(self) -> bool:
        statuses = {int(line[2]) for line in self._lines("life") if line[1] == "ended"}
        return bool(statuses - {0, -signal.SIGTERM, -signal.SIGKILL, -signal.SIGINT})

    @property
    def is_alive(self) -> bool:
        return bool(linux.status_of(self.number)) and not self.moments_of("ended")

    def keep(self, record: Record) -> None:
        with contextlib.suppress(OSError):
            self.file("draft").write_bytes(pickle.dumps(record))
            self.file("draft").replace(self.file("record"))

    def record(self) -> Record | None:
        with contextlib.suppress(FileNotFoundError):
            record: Record = pickle.loads(self.file("record").read_bytes())
            return record
        return None


def members_of(folder: pathlib.Path, but: int | None = None) -> list[Member]:
    numbers = {int(name.partition(".")[0]) for name in os.listdir(folder / "processes")}
    return [Member(folder, number) for number in sorted(numbers - {but})]


def gather(folder: pathlib.Path, pause: Callable[[float], object] = time.sleep) -> list[str]:
    """Waits for the work of the other processes, and has them write their records.

    It gives the troubles.
    """

    def living(*events: str) -> list[Member]:
        # A fork that has used no GPU, such as a loader's worker, adds nothing.
        return [
            each
            for each in members_of(folder, but=os.getpid())
            if each.is_alive and (each.uses_gpu or any(map(each.moments_of, events)))
        ]

    def working() -> list[int]:
        # A program that was launched just now may turn out to be Python.
        lately = time.monotonic() - _SECONDS_TO_START
        young = [
            each for each in living("launched") if max([0, *each.moments_of("launched")]) > lately
        ]
        return [each.number for each in living("started", "joined") + young]

    is_idle = idleness.wait_until_idle(working, _IDLE_SECONDS, pause)
    asked = living("joined")
    for member in asked:
        member.tell("outlasted")
        with contextlib.suppress(ProcessLookupError):
            os.kill(member.number, RECORD_SIGNAL)
    deadline = time.monotonic() + _SECONDS_TO_ANSWER
    while not all(each.file("record").exists() for each in asked) and time.monotonic() < deadline:
        pause(0.01)
    if is_idle or not any(each.uses_gpu and not each.moments_of("stopped") for each in asked):
        return []
    return [f"a process was still at work {idleness.MOST_SECONDS} s after the end of the run"]


def outsiders(folder: pathlib.Path, with_torch: Iterable[str]) -> list[str]:
    """The trouble, if one of those processes has never joined, as under `python -I`."""
    members = (Member(folder, int(number)) for number in with_torch)
    if all(each.moments_of("joined") or each.moments_of("forked") for each in members):
        return []
    return [_NOT_JOINED]


def _holdings(member: Member, is_first: bool) -> Iterator[tuple[float, int, int]]:
    """A dry run's timing is not a real run's, so a child holds its peak for all its life."""
    if is_first:
        yield from member.reserved()
        return
    peaks: dict[int, int] = {}
    for _, gpu, size in member.reserved():
        peaks[gpu] = max(peaks.get(gpu, 0), size)
    for gpu, size in peaks.items():
        yield min(member.moments_of("started") + member.moments_of("forked"), default=0), gpu, size
        yield min(member.moments_of("ended"), default=math.inf), gpu, 0


def _fullest_moments(members: Iterable[Member], first: int) -> dict[int, list[int]]:
    """For each GPU, what each process reserves on it when their sum is highest."""
    now: dict[int, dict[int, int]] = collections.defaultdict(dict)
    fullest: dict[int, list[int]] = collections.defaultdict(list)
    changes = [
        (*change, each.number)
        for each in members
        for change in _holdings(each, each.number == first)
    ]
    for _, gpu, size, number in sorted(changes, key=lambda change: change[0]):
        now[gpu][number] = size
        if size == 0:
            del now[gpu][number]
        if sum(now[gpu].values()) > sum(fullest[gpu]):
            fullest[gpu] = list(now[gpu].values())
    return {gpu: sizes for gpu, sizes in fullest.items() if sizes}


@dataclasses.dataclass(frozen=True)
class Combined:
    report: _engine.ProfileReport
    records: Sequence[Record]
    troubles: list[str]


def combine(folder: pathlib.Path, settings: Settings, first: int, own: Record | None) -> Combined:
    """`first` is the process that started the others. `own` stands for its file, if given."""
    members, report = members_of(folder), _engine.ProfileReport(settings.gpu)
    records, notes, troubles = [], [], []
    for member in sorted(members, key=lambda each: each.number != first):
        record = own if own is not None and member.number == first else member.record()
        if member.uses_gpu and member.has_failed:
            troubles.append("a process failed after it had used a GPU")
        if member.moments_of("imported") and not member.moments_of("joined") and member.has_failed:
            troubles.append(_NOT_JOINED)
        if member.moments_of("outlasted") and not (folder / "stopped").exists():
            notes.append(f"a process {OUTLASTS}")
        if record is None:
            if member.uses_gpu:
                notes.append("a process was killed, so its memory counts and its FLOPs do not")
            continue
        records.append(record)
        notes += record.report.notes
        troubles += record.troubles
        report.doubts = [*dict.fromkeys(report.doubts + record.report.doubts)]
        report.remarks = [*dict.fromkeys(report.remarks + record.report.remarks)]
        report.forecast = report.forecast or record.report.forecast
        report.process_bytes = max(report.process_bytes, record.report.process_bytes)
        if member.number == first or member.uses_gpu or record.rank is not None:
            report.keep_fullest(record.report)
            if member.number == first or record.rank in {None, settings.rank}:
                report.add_work(record.report)
    model = _engine.Gpu.of(_engine.DeviceProfile.named(settings.gpu))
    for gpu, sizes in sorted(_fullest_moments(members, first).items()):
        report.share_gpu(model, gpu, sizes)
        if len(sizes) > 1:
            notes.append(f"{len(sizes)} processes share cuda:{gpu}, each with its own context")
    for place in sorted(
        set(settings.assume).intersection(*(r.unused_assumptions for r in records))
    ):
        notes.append(f"{place}: nothing was assumed here, so the given value was not used")
    report.notes = list(dict.fromkeys(notes))
    return Combined(report, records, list(dict.fromkeys(troubles)))
