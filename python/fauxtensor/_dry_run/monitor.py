"""Watches one try of a script from beside it, and ends all that the script has started."""

import contextlib
import dataclasses
import os
import pickle
import select
import signal
import sys
import traceback
from collections.abc import Callable, Mapping

from fauxtensor._dry_run import members
from fauxtensor._dry_run.containment import linux
from fauxtensor._dry_run.containment.interception import Event
from fauxtensor._dry_run.containment.levels import Findings, Level
from fauxtensor._dry_run.script import Script
from fauxtensor._dry_run.settings import Settings

ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)


@dataclasses.dataclass(frozen=True)
class Outcome:
    # 0 also if the script was stopped after its steps.
    status: int
    is_stopped: bool
    combined: members.Combined
    findings: Findings


def fork(body: Callable[[], int]) -> int:
    """The number of a process that runs `body`, and exits with its result."""
    sys.stdout.flush()
    sys.stderr.flush()
    if child := os.fork():
        return child
    status = 1
    try:
        status = body()
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(status)


def _end_descendants() -> None:
    """Their orphans come to this process in turn."""
    with contextlib.suppress(ChildProcessError):
        while True:
            for child in linux.children():
                os.kill(child, signal.SIGKILL)
            os.wait()


class Monitor:
    """It writes an Outcome to the pipe `results`, or an OSError if the level cannot be had."""

    def __init__(self, level: Level, settings: Settings, script: Script, results: int) -> None:
        self._level, self._settings, self._script, self._results = level, settings, script, results
        self._status: int | None = None

    def run(self) -> int:
        # It ends when the command has, and cleans up first.
        handlers = {each: signal.signal(each, signal.SIG_IGN) for each in ENDING_SIGNALS}
        try:
            self._level.isolate()
        except OSError as error:
            return self._send(error)
        self._settings.publish(self._level.folder)
        self._first = fork(lambda: self._run_script(handlers))
        # The script stays in the terminal's group, and a kill of that group spares this process.
        os.setsid()
        try:
            troubles = self._watch()
        finally:
            _end_descendants()
        combined = members.combine(self._level.folder, self._settings, self._first, None)
        findings = self._level.findings()
        with_torch = findings.events.get(Event.LOADED_TORCH, ())
        combined.troubles.extend(troubles + members.outsiders(self._level.folder, with_torch))
        return self._send(Outcome(self._status or 0, self._status is None, combined, findings))

    def _send(self, result: Outcome | OSError) -> int:
        with contextlib.suppress(BrokenPipeError), open(self._results, "wb") as pipe:
            pickle.dump(result, pipe)
        return 0

    def _run_script(self, handlers: Mapping[signal.Signals, object]) -> int:
        os.close(self._results)
        for each, handler in handlers.items():
            usual = signal.default_int_handler if each == signal.SIGINT else signal.SIG_DFL
            signal.signal(each, signal.SIG_IGN if handler is signal.SIG_IGN else usual)
        self._level.enter()
        return self._script.run(self._level.folder)

    def _watch(self) -> list[str]:
        while self._status is None and not (self._level.folder / "stopped").exists():
            self._pause(0.01)
        if self._status:
            return []
        for orphan in linux.children():
            members.Member(self._level.folder, orphan).tell("launched")
        return members.gather(self._level.folder, self._pause)

    def _pause(self, seconds: float) -> None:
        command = select.poll()
        command.register(self._results, select.POLLERR)
        if command.poll(1000 * seconds):
            raise SystemExit
        with contextlib.suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == self._first:
                    self._status = os.waitstatus_to_exitcode(ended[1])
