"""`faux run`: the dry run of an unchanged script, in as many tries as its question takes."""

import ast
import contextlib
import dataclasses
import os
import shutil
import signal
import sys
from collections.abc import Sequence

import torch

from fauxtensor import _engine
from fauxtensor._dry_run import launchers, members, refusals
from fauxtensor._dry_run.containment import changes
from fauxtensor._dry_run.containment.interception import Event
from fauxtensor._dry_run.script import Script
from fauxtensor._dry_run.settings import Settings
from fauxtensor._dry_run.tries import Tries, TryError

_GPUS_IN_A_MACHINE = 8
_MOST_SEARCHED = 1 << 24


def _assumption(text: str) -> tuple[str, bool | int | float]:
    place, _, value = text.rpartition("=")
    with contextlib.suppress(ValueError, SyntaxError, TypeError):
        if isinstance(number := ast.literal_eval(value), int | float):
            return place, number
    raise ValueError(f"--assume takes such as train.py:12=0.5, not {text!r}")


def _python_command(name: str) -> str | None:
    path = shutil.which(name, path=os.pathsep.join([*os.get_exec_path(), f"{sys.prefix}/bin"]))
    if path is None:
        return None
    with open(path, "rb") as command:
        start = command.read(1024)
    return path if start.startswith(b"#!") and b"python" in start else None


def _script_of(flags: _engine.RunFlags) -> str:
    name: str | None = flags.script[0]
    if not flags.is_module and not os.path.exists(flags.script[0]):
        name = _python_command(flags.script[0])
    if name is None:
        raise ValueError(f"there is no script '{flags.script[0]}'")
    for path in filter(None, (flags.json, flags.html, flags.snapshot)):
        if os.path.realpath(path) == os.path.realpath(name):
            raise ValueError(f"'{path}' is the script, and would be overwritten")
    return name


def _settings_of(flags: _engine.RunFlags) -> Settings:
    assume = dict(map(_assumption, flags.assume))
    settings = Settings.checked(flags.gpu, assume, flags.network, flags.writable)
    if (flags.rank or 0) >= (flags.ranks or 1):
        raise ValueError(f"--rank={flags.rank} is not one of {flags.ranks or 1} ranks")
    return dataclasses.replace(
        settings, is_command=True, steps=flags.steps, wants_snapshot=bool(flags.snapshot)
    )


@dataclasses.dataclass(frozen=True)
class _Result:
    report: _engine.ProfileReport
    snapshot: bytes
    # What stands before the report.
    headline: str = ""


def _fullness(report: _engine.ProfileReport) -> tuple[bool, int]:
    return not report.fits, report.peak_reserved_bytes(torch.device("cuda"))


def _with_argument(arguments: Sequence[str], name: str, value: int) -> list[str]:
    words = list(arguments)
    for index, word in enumerate(words):
        if word.startswith(f"{name}="):
            words[index] = f"{name}={value}"
            return words
        if word == name:
            words[index + 1 : index + 2] = [str(value)]
            return words
    return [*words, f"{name}={value}"]


class _Command:
    def __init__(self, flags: _engine.RunFlags) -> None:
        self._flags, self._script, self.settings = flags, _script_of(flags), _settings_of(flags)
        self._tries = Tries(is_repeated=bool(flags.largest or flags.ranks))

    def _try_rank(self, arguments: Sequence[str], settings: Settings) -> members.Combined:
        flags, variables = self._flags, {}
        if flags.ranks is not None:
            in_a_machine = min(flags.ranks, _GPUS_IN_A_MACHINE)
            variables = launchers.variables_of(settings.rank, flags.ranks, in_a_machine)
        script = Script(self._script, flags.is_module, arguments, variables)
        outcome = self._tries.run(settings, script)
        combined, events = outcome.combined, outcome.findings.events
        has_failed = bool(outcome.status or combined.troubles or not combined.records)
        if hosts := {host for record in combined.records for host in record.refused_hosts}:
            events[Event.CONNECTION_REFUSED] = hosts
        elif not has_failed:
            # Launchers try a port to see that it is free.
            events.pop(Event.CONNECTION_REFUSED, None)
        refused = refusals.describe(settings, events, has_failed)
        if has_failed:
            causes = [f"cannot tell, since {trouble}" for trouble in combined.troubles]
            if outcome.status or not causes:
                causes = [f"the script failed as rank {settings.rank}"]
            raise TryError("\nfaux: ".join(causes + refused))
        combined.report.notes += refused + changes.describe(outcome.findings.changes)
        return combined

    def try_with(self, arguments: Sequence[str]) -> _Result:
        """That of the fullest rank. Only those that send to each other differ from rank 0."""
        results: dict[int, members.Combined] = {}
        waiting = {self._flags.rank or 0}
        sent_objects: dict[tuple[int, int], list[bytes]] = {}
        # Of each rank that had to stop, how many messages there were by then.
        stopped: dict[int, int] = {}
        while waiting:
            sent = sum(map(len, sent_objects.values()))
            # A new rank goes first, and else the last one that may now get further.
            ready = [rank for rank in sorted(waiting) if rank not in stopped]
            ready += [r for r in sorted(waiting, reverse=True) if stopped.get(r, 0) < sent]
            if not ready:
                raise TryError(max(record.waits for record in results[min(waiting)].records))
            rank = ready[0]
            settings = dataclasses.replace(self.settings, rank=rank, sent_objects=sent_objects)
            results[rank] = self._try_rank(arguments, settings)
            records = results[rank].records
            for record in records:
                sent_objects.update(record.sent_objects)
                waiting |= record.peers - results.keys() if self._flags.rank is None else set()
            stopped[rank] = sum(map(len, sent_objects.values()))
            if not any(record.waits for record in records):
                waiting.remove(rank)
        rank = max(results, key=lambda each: _fullness(results[each].report))
        report, records = results[rank].report, results[rank].records
        if len(results) > 1:
            ranks = ", ".join(map(str, sorted(results)))
            report.notes += [f"this is rank {rank}, the fullest of {ranks}"]
        return _Result(report, max(records, key=lambda each: _fullness(each.report)).snapshot)

    def search(self, name: str) -> _Result:
        """It doubles the argument until the job does not fit, and then halves the gap."""
        fitting, too_large, best = 0, None, None
        while too_large is None or too_large - fitting > 1:
            value = max(2 * fitting, 1) if too_large is None else (fitting + too_large) // 2
            if value > _MOST_SEARCHED:
                raise TryError(f"{name}={fitting} still fits; the search ends there")
            result = self.try_with(_with_argument(self._flags.script[1:], name, value))
            if result.report.fits:
                fitting, best = value, result
            else:
                too_large = value
        if best is None:
            return dataclasses.replace(result, headline=f"Not even {name}=1 fits.\n")
        return dataclasses.replace(best, headline=f"The largest that fits is {name}={fitting}.\n")


def main(flags: _engine.RunFlags) -> int:
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        command = _Command(flags)
        with command.settings.writable_folders():
            name = flags.largest
            result = command.search(name) if name else command.try_with(flags.script[1:])
        print(result.headline + result.report.to_text(), end="", flush=True)
        if flags.json:
            _engine.write_text(flags.json, result.report.to_json())
        if flags.html:
            _engine.write_text(flags.html, result.report.to_html())
        if flags.snapshot:
            _engine.write_text(flags.snapshot, result.snapshot)
    except (TryError, OSError, RuntimeError, ValueError) as error:
        print(f"faux: {error}", file=sys.stderr)
        return 2
    return 0 if result.report.fits else 1
