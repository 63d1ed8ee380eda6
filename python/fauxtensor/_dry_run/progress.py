"""How far a job has got: its steps, when to stop it, and what the steps say of those to come."""

import dataclasses
import itertools
import time
import weakref
from collections.abc import Callable, Sequence

import torch

from fauxtensor import _engine
from fauxtensor._core.profile import compiling
from fauxtensor._dry_run.settings import Settings

# The first step makes an optimizer's state, and the second is the first to hold it.
_LEAST_STEPS = 3
# By these factors a run passes its limit, for a step that has yet to come.
_MORE_STEPS = 10
_MORE_TIME_FOR_ALL_OPTIMIZERS = 3
_MORE_TIME_FOR_FIRST_STEPS = 15
# Few jobs are longer, so slower growth is only a remark.
_MOST_FORECAST_STEPS = 100_000


@dataclasses.dataclass(frozen=True)
class Step:
    """The fullest GPU at the end of a step."""

    live_bytes: int
    live_blocks: int
    backward_flops: float


def growth_of(steps: Sequence[Step]) -> float:
    """The bytes that each step adds, or 0. Batches of several sizes must not pass for growth."""
    late = steps[-max(len(steps) // 2, _LEAST_STEPS) :]
    if len(late) < _LEAST_STEPS:
        return 0
    half = len(late) // 2
    halves = late[: half + 1], late[half:]
    rate = min((part[-1].live_bytes - part[0].live_bytes) / (len(part) - 1) for part in halves)
    rises = [b.live_bytes - a.live_bytes for a, b in itertools.pairwise(late)]
    gathers_tensors = all(part[-1].live_blocks > part[0].live_blocks for part in halves)
    is_steady = min(rises) > 0 and (len(rises) >= 8 or min(rises) > 0.9 * max(rises))
    return max(rate, 0) if gathers_tensors or is_steady else 0


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


class Progress:
    """`stop` does not return."""

    def __init__(
        self, settings: Settings, recorder: _engine.Recorder, stop: Callable[[], None]
    ) -> None:
        self._settings, self._recorder, self._stop = settings, recorder, stop
        self._steps: list[Step] = []
        # With the number of steps of each.
        self._optimizers = weakref.WeakKeyDictionary[torch.optim.Optimizer, int]()
        self._has_optimizer = self.is_stopped = False
        self._passes_since_step = self._failures_at_last_step = 0
        self._start: float | None = None

    @property
    def _allocators(self) -> list[_engine.CachingAllocator]:
        return [*map(self._recorder.allocator, self._recorder.gpu_indices())]

    @property
    def failures(self) -> int:
        return sum(allocator.failures for allocator in self._allocators)

    def see_optimizer(self, optimizer: torch.optim.Optimizer) -> None:
        parameters = (each for group in optimizer.param_groups for each in group["params"])
        # One with only meta tensors is a plan, which a sharder replaces.
        if not all(each.is_meta for each in parameters):
            self._optimizers.setdefault(optimizer, 0)
            self._has_optimizer = True

    def see_step(self, optimizer: torch.optim.Optimizer, is_new: bool) -> None:
        self._has_optimizer = True
        self._optimizers[optimizer] = self._optimizers.get(optimizer, 0) + 1
        if is_new:
            self._end_step()
        self.stop_if_due()

    def see_backward(self) -> None:
        """With no optimizer, a step ends where parameters are written to."""
        if not self._has_optimizer and self._recorder.updates > len(self._steps):
            self._recorder.end_step()
            self._end_step()
        self._passes_since_step += 1
        self.stop_if_due()

    def see_replay(self) -> None:
        self._passes_since_step += 1
        self.stop_if_due()

    def _end_step(self) -> None:
        levels = [(each.allocated.current, each.live_blocks) for each in self._allocators]
        self._steps.append(Step(*max(levels, default=(0, 0)), self._recorder.backward_flops))
        self._failures_at_last_step, self._passes_since_step = self.failures, 0

    def _has_made(self, steps: int) -> bool:
        return len(self._steps) >= steps and min(self._optimizers.values(), default=steps) >= steps

    def _has_enough_steps(self, wanted: int) -> bool:
        never_steps = self._passes_since_step > _MORE_STEPS**3 * wanted
        return self._has_made(wanted) or len(self._steps) >= _MORE_STEPS * wanted or never_steps

    def _is_out_of_time(self, limit: float) -> bool:
        now = time.monotonic() - compiling.seconds
        self._start = self._start or now
        seconds = now - self._start
        if seconds < limit:
            return False
        if len(self._steps) < _LEAST_STEPS and (self._has_optimizer or self._recorder.updates):
            return seconds > _MORE_TIME_FOR_FIRST_STEPS * limit
        return all(self._optimizers.values()) or seconds > _MORE_TIME_FOR_ALL_OPTIMIZERS * limit

    def stop_if_due(self) -> None:
        steps, seconds = self._settings.steps, self._settings.seconds
        if (steps and self._has_enough_steps(steps)) or (seconds and self._is_out_of_time(seconds)):
            self.is_stopped = True
            self._stop()

    @property
    def has_recovered(self) -> bool:
        """Whether the job has done work since it last ran out of memory."""
        if self._has_optimizer or self._steps:
            return self._failures_at_last_step == self.failures
        return not any(allocator.last_request_failed for allocator in self._allocators)

    @property
    def steps(self) -> int:
        return max(len(self._steps), 0 if self._has_optimizer else self._recorder.updates)

    @property
    def lacks_steps(self) -> bool:
        return self._has_optimizer and not self._steps

    def describe(self, report: _engine.ProfileReport) -> None:
        """Adds to the verdict what only the steps tell."""
        if self._settings.raises and self.failures:
            times = _counted(self.failures, "time")
            report.remarks += [f"It ran out of memory {times}, and the script caught that."]
        if not self.is_stopped:
            return
        idle = [type(each).__name__ for each, steps in self._optimizers.items() if steps == 0]
        if self._steps and idle:
            report.doubts += [f"its optimizer {idle[0]} had made no step when the run was stopped"]
        flops = [
            b - a for a, b in itertools.pairwise([0, *(s.backward_flops for s in self._steps)])
        ]
        # An epoch's last batch, or a second network, gives a second figure.
        if len(set(flops)) > 2:
            report.remarks += ["Its batches vary in size, so a later one may need more."]
        if (growth := growth_of(self._steps)) == 0:
            return
        room = min(each.capacity - each.allocated.peak for each in self._allocators)
        last = len(self._steps) + int(max(room, 0) / growth) + 1
        text = (
            f"Its memory grows by {_engine.bytes_text(int(growth))} in each step, so it would run "
            f"out in step {last:,}."
        )
        if last <= _MOST_FORECAST_STEPS:
            report.forecast = text
        else:
            report.remarks += [text]


def extent_text(steps: int, is_stopped: bool, has_failed: bool) -> str:
    made = _counted(steps, "step")
    if has_failed:
        return f"The script had made {made}." if steps else ""
    if is_stopped:
        return f"The script was stopped after {made if steps else 'some time'}, before its end."
    return f"The script ran to its end{f', in {made}' if steps else ''}."
