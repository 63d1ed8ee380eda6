"""One process's part in a dry run."""

import concurrent.futures
import contextlib
import os
import pathlib
import pickle
import resource
import signal
import sys
import threading
import weakref
from collections.abc import Iterator
from typing import Any, NoReturn

import torch

from fauxtensor import _engine
from fauxtensor._core.assuming import AssumingMode, assuming_mode
from fauxtensor._core.diversions import Function
from fauxtensor._core.profile import Names
from fauxtensor._core.scopes import scopes
from fauxtensor._dry_run import assumptions, idleness, snapshot
from fauxtensor._dry_run.containment import interception, older_files
from fauxtensor._dry_run.members import Member, Record
from fauxtensor._dry_run.nccl import Nccl
from fauxtensor._dry_run.offloading import Offloading
from fauxtensor._dry_run.older_objects import instances_of
from fauxtensor._dry_run.progress import Progress
from fauxtensor._dry_run.settings import Settings
from fauxtensor._dry_run.swallowed import Refusals
from fauxtensor._torch_patches import collectives

_IDLE_SECONDS = 0.05
# By the ranks of the sender and the receiver. The runs of a pipeline's stages share it.
sent_objects: dict[tuple[int, int], list[list[object]]] = {}


class _Names(Names):
    def __init__(self, simulation: "Simulation") -> None:
        super().__init__(simulation.recorder)
        self._simulation = simulation
        self._models = weakref.WeakSet[torch.nn.Module]()

    def see_model(self, module: torch.nn.Module, args: tuple[object, ...]) -> None:
        simulation = self._simulation
        if any(isinstance(each, torch.Tensor) and each.numel() == 0 for each in args):
            simulation.note(
                "the model gets an empty tensor. If an assumption did that, figures are too low"
            )
        if module not in self._models:
            self._models.add(module)
            simulation.offloading.see_model(module)
        simulation.progress.stop_if_due()

    def see_result(self, module: torch.nn.Module) -> None:
        self._simulation.offloading.see_result()

    def see_step(self, optimizer: torch.optim.Optimizer, is_new: bool) -> None:
        self._simulation.progress.see_step(optimizer, is_new)


class Simulation(AssumingMode):
    def __init__(self, settings: Settings, folder: pathlib.Path) -> None:
        self.assumptions = assumptions.Assumptions(settings.assume, self.note)
        self.settings, self.folder = settings, folder
        self.member = Member(folder, os.getpid())
        self.troubles: set[str] = set()
        self.refused_hosts: set[str] = set()
        self.has_ended = False
        # The threads that it has started, and its unfinished tasks in pools of threads.
        self.threads: set[int] = set()
        self.tasks: set[concurrent.futures.Future[Any]] = set()
        self._stopping: set[int] = set()
        self._rank: int | None = None
        self._waits = ""
        self._has_skipped_compiler = False
        self._refusals = Refusals()
        # That of the script's option which a search varies.
        self.option_value: int | None = None
        self.failure = ""
        self._measuring = contextlib.ExitStack()
        gpu = _engine.DeviceProfile.named(settings.gpu)
        self._mode = _engine.lenient_state(gpu, self.assumptions, assumptions.WATCHED)

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """On the thread that starts the dry run."""
        self._policy = interception.current_policy()
        with contextlib.ExitStack() as running:
            scopes.open(self, self._mode)
            running.callback(scopes.close, self)
            running.callback(setattr, self, "has_ended", True)
            self._at_end = scopes.stack[-1].at_end
            running.enter_context(self._measuring)
            self._measure(is_fork=False)
            yield

    def _measure(self, is_fork: bool) -> None:
        self.recorder = _engine.Recorder(takes_guests=True, borrows_older=is_fork)
        self._measuring.callback(self.recorder.stop)
        self.recorder.log_reserved(os.fsencode(self.member.file("reserved")))
        gpu = _engine.Gpu.of(_engine.DeviceProfile.named(self.settings.gpu))
        if self.settings.calibration:
            _engine.use_calibration(self.recorder, self.settings.calibration)
        self.recorder.set_raises(self.settings.raises)
        self.recorder.set_margin(int(self.settings.margin * gpu.total_bytes))
        self.progress = Progress(self.settings, self.recorder, self._stop)
        self.offloading, self.nccl = Offloading(self.recorder), Nccl(self.recorder, gpu)
        _Names(self).install(self._measuring)
        self.member.tell("forked" if is_fork else "joined")

    def go_on_in_fork(self) -> None:
        """What the parent holds is counted there."""
        self._measuring.close()
        self.recorder.remove_guest()
        self.member = Member(self.folder, os.getpid())
        self.threads, self.tasks = set(), set()
        self._measure(is_fork=True)

    @contextlib.contextmanager
    def as_guest(self) -> Iterator[None]:
        """Makes another thread a part of the dry run."""
        recorder = self.recorder
        with interception.under(self._policy), scopes.visit(self, self._mode, self._at_end):
            recorder.add_guest()
            try:
                yield
            finally:
                recorder.remove_guest()

    def note(self, text: str) -> None:
        line = _engine.source_line()
        self.recorder.note(f"{line}: {text}" if line else text)

    def values_of(self, tensor: torch.Tensor) -> torch.Tensor:
        return self.assumptions.values_of(tensor)

    def see_refusal(self, error: Exception) -> None:
        self._refusals.see(error)

    def compiles(self) -> bool:
        self._has_skipped_compiler |= self.settings.eager
        return not self.settings.eager

    def see_replay(self) -> None:
        self.progress.see_replay()

    def without_guesses(self) -> contextlib.AbstractContextManager[None]:
        return self.assumptions.without_guesses()

    def begin_collective(self, op: str, call: dict[str, Any]) -> object:
        return self.nccl.begin(op, call)

    def link_speeds(self) -> tuple[float | None, float | None]:
        speeds = self.settings.link_speed, self.settings.network_speed
        return speeds[0] and 1e9 * speeds[0], speeds[1] and 1e9 * speeds[1]

    def see_message(self, name: str, peer: int, tensor: torch.Tensor, end: float) -> None:
        self.nccl.see_message(name, peer, tensor, end)

    def end_collective(self, outputs: list[torch.Tensor]) -> None:
        self.nccl.finish(outputs)

    def lets_through(self, path: str | os.PathLike[str]) -> bool:
        return self.settings.lets_through(path)

    def join_group(self, rank: int) -> None:
        self._rank = rank
        self.member.tell("grouped")

    def wait_for_objects(self, why: str) -> NoReturn:
        """This rank needs some that another has not sent yet."""
        if not self.settings.is_command:
            raise RuntimeError(why)
        self._waits = why
        self._stop()

    def _stop(self) -> NoReturn:
        """An exception would end one thread alone, and the script might catch it."""
        self.threads.add(threading.main_thread().native_id or 0)
        self._stopping.add(threading.get_native_id())
        self.wait_for_threads()
        self.flush()
        self.member.keep(self.record())
        self.member.tell("stopped")
        (self.folder / "stopped").touch()
        while True:
            os.kill(os.getpid(), signal.SIGSTOP)

    def wait_for_threads(self) -> None:
        """Until each has ended, has made its steps, or waits for something."""

        def working() -> set[int]:
            # A pool's thread stands between two tasks for a moment.
            concurrent.futures.wait(self.tasks.copy(), timeout=_IDLE_SECONDS / 4)
            return self.threads - self._stopping

        if not idleness.wait_until_idle(working, _IDLE_SECONDS):
            self.recorder.note(f"a thread was still at work after {idleness.MOST_SECONDS} s")

    def flush(self) -> None:
        """Python would, if the process came to its usual end."""
        for stream in sys.stdout, sys.stderr:
            with contextlib.suppress(OSError, ValueError, AttributeError):
                stream.flush()
        # One is the compilers' cache.
        if len(self.settings.writable) > 1:
            older_files.flush(instances_of(older_files.WRITERS))

    def snapshot(self) -> bytes:
        return pickle.dumps(snapshot.of(self.recorder))

    def record(self) -> Record:
        sent = sent_objects.items() if self.settings.is_command else ()
        report = self.recorder.report()
        report.doubts = self._refusals.doubts() + self.assumptions.doubts
        report.remarks = self.offloading.remarks()
        if self._has_skipped_compiler:
            report.remarks += ["What it compiles ran as eager, which mostly takes more memory."]
        report.process_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << 10
        self.progress.describe(report)
        return Record(
            report=report,
            steps=self.progress.steps,
            is_stopped=self.progress.is_stopped,
            lacks_steps=self.progress.lacks_steps,
            failures=self.progress.failures,
            has_recovered=self.progress.has_recovered,
            option_value=self.option_value,
            failure=self.failure,
            rank=self._rank,
            unused_assumptions=self.assumptions.unused,
            troubles=self.troubles,
            refused_hosts=self.refused_hosts,
            snapshot=self.snapshot() if self.settings.wants_snapshot else b"",
            spans=_engine.spans_of(self.recorder) if self.settings.wants_trace else [],
            messages=self.nccl.messages,
            peers=collectives.peers,
            sent_objects={
                way: [*map(pickle.dumps, all_sent)]
                for way, all_sent in sent
                if way[0] == self._rank
            },
            waits=self._waits,
        )


def current_simulation() -> Simulation | None:
    """That of this thread's innermost mode, if it is a dry run."""
    mode = assuming_mode()
    return mode if isinstance(mode, Simulation) else None


def in_dry_runs(answer: Function) -> Function:
    """A handler that calls `answer` with the simulation, and elsewhere the original."""

    def handle(original: Function, /, *args: object, **kwargs: object) -> object:
        simulation = current_simulation()
        return (
            original(*args, **kwargs) if simulation is None else answer(simulation, *args, **kwargs)
        )

    return handle
