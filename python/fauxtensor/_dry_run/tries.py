"""One try of a script: it starts clean, in the best containment that the kernel allows."""

import contextlib
import os
import pickle
import select
import signal
import stat
from collections.abc import Iterator

from fauxtensor._dry_run import monitor
from fauxtensor._dry_run.containment.levels import LEVELS, Level
from fauxtensor._dry_run.script import Script
from fauxtensor._dry_run.settings import Settings

_NO_PROTECTION = """this kernel gives a dry run no way to protect your files, so it was not started.
  Namespaces: {}
  Landlock: {}
Allow user namespaces, or use Linux 5.13 or later with Landlock. A container must allow their calls.
On a machine that you will throw away, `--writable=/ --network` runs with no protection."""


class TryError(Exception):
    """There is no verdict."""


class _Input:
    """Gives each try the same standard input, and reads no more of it than they ask for."""

    def __init__(self) -> None:
        try:
            kind = os.fstat(0).st_mode
        except OSError:
            kind = 0
        self._start = os.lseek(0, 0, os.SEEK_CUR) if stat.S_ISREG(kind) else None
        self._is_kept = stat.S_ISFIFO(kind) or stat.S_ISSOCK(kind)
        self._kept, self._has_ended = bytearray(), False

    @contextlib.contextmanager
    def opened(self) -> Iterator[None]:
        """Around a try, which calls `take` in the child and `feed` in the parent."""
        if self._start is not None:
            os.lseek(0, self._start, os.SEEK_SET)
        with contextlib.ExitStack() as ends:
            if self._is_kept:
                reading, writing = os.pipe()
                os.set_blocking(writing, False)
                self._reading = ends.enter_context(open(reading, "rb", 0))
                self._writing = ends.enter_context(open(writing, "wb", 0))
            yield

    def take(self) -> None:
        if self._is_kept:
            os.dup2(self._reading.fileno(), 0)
            self._writing.close()

    def feed(self, until_readable: int) -> None:
        sent = 0
        while self._is_kept and not self._writing.closed:
            if sent == len(self._kept) and self._has_ended:
                self._writing.close()
                return
            sources, sinks = ([0], []) if sent == len(self._kept) else ([], [self._writing])
            readable, writable, _ = select.select([until_readable, *sources], sinks, [])
            if until_readable in readable:
                return
            if writable:
                sent += self._writing.write(self._kept[sent : sent + 65536]) or 0
            else:
                self._kept += (more := os.read(0, 65536))
                self._has_ended = not more


@contextlib.contextmanager
def _closing_on_signals(pipe: int) -> Iterator[None]:
    """That tells the monitor to end the script, so the command exits only when all is gone."""
    received = []

    def close(number: int, _frame: object) -> None:
        received.append(number)
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), pipe)

    heeded = [each for each in monitor.ENDING_SIGNALS if signal.getsignal(each) != signal.SIG_IGN]
    handlers = {each: signal.signal(each, close) for each in heeded}
    try:
        yield
    finally:
        for each, handler in handlers.items():
            signal.signal(each, handler)
    if received:
        raise SystemExit(128 + received[0])


class Tries:
    def __init__(self) -> None:
        self._input = _Input()
        # Why each of the better levels cannot be had.
        self._obstacles: list[str] = []

    def run(self, settings: Settings, script: Script) -> monitor.Outcome:
        for kind in LEVELS[len(self._obstacles) :]:
            result = self._run_at(kind(settings, script.arguments), settings, script)
            if not isinstance(result, OSError):
                return result
            self._obstacles.append(result.strerror or str(result))
        raise TryError(_NO_PROTECTION.format(*self._obstacles))

    def _run_at(
        self, level: Level, settings: Settings, script: Script
    ) -> monitor.Outcome | OSError:
        with level.prepare(), self._input.opened():
            reading, writing = os.pipe()

            def watch() -> int:
                os.close(reading)
                self._input.take()
                return monitor.Monitor(level, settings, script, writing).run()

            with open(reading, "rb") as results, _closing_on_signals(reading):
                child = monitor.fork(watch)
                os.close(writing)
                self._input.feed(reading)
                sent = results.read()
                os.waitpid(child, 0)
        if not sent:
            raise TryError("the process that watched the script was killed")
        result: monitor.Outcome | OSError = pickle.loads(sent)
        return result
