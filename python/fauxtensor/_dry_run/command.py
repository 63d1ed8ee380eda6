"""`faux run`: the dry run of an unchanged script, in as many tries as its question takes."""

import argparse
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


def _count(text: str) -> int:
    if not text.isdigit() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"it takes a positive number, not {text!r}")
    return int(text)


def _assumption(text: str) -> tuple[str, bool | int | float]:
    place, _, value = text.rpartition("=")
    with contextlib.suppress(ValueError, SyntaxError):
        if isinstance(number := ast.literal_eval(value), int | float):
            return place, number
    raise argparse.ArgumentTypeError(f"it takes such as train.py:12=0.5, not {text!r}")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="faux run",
        allow_abbrev=False,
        description="Runs a script on fake tensors, and tells whether its job fits on a GPU. "
        "The script changes no file, and has no network.",
        epilog="The status is 0 if the job fits, 1 if it does not, and 2 if it fails.",
    )
    add = parser.add_argument
    add("--gpu", default="h100", help="such as h100, h200, a100-80gb, l4 or rtx4090")
    add("--ranks", type=_count, help="the number of GPUs, as if torchrun had started the script")
    add("--rank", type=int, help="the one to run; by default 0, and the stages of its pipeline")
    add("--steps", type=_count, default=3, help="stop after so many optimizer steps (3)")
    add("--assume", type=_assumption, action="append", default=[], metavar="FILE:LINE=VALUE")
    add(
        "--largest",
        metavar="ARGUMENT",
        help="search the script's argument, as in --largest=--batch",
    )
    add("--network", action="store_true", help="allow connections, and keep the hubs' downloads")
    add("--writable", action="append", default=[], metavar="DIR", help="let writes there through")
    add("--json", metavar="FILE")
    add("--html", metavar="FILE")
    add("--snapshot", metavar="FILE", help="for PyTorch's memory viewer")
    add("-m", dest="is_module", action="store_true", help="the script is the name of a module")
    add("script", help="or a command that is written in Python, such as torchrun")
    add("arguments", nargs=argparse.REMAINDER)
    return parser


def _python_command(name: str) -> str | None:
    path = shutil.which(name, path=os.pathsep.join([*os.get_exec_path(), f"{sys.prefix}/bin"]))
    if path is None:
        return None
    with open(path, "rb") as command:
        start = command.read(1024)
    return path if start.startswith(b"#!") and b"python" in start else None


def _parse(words: Sequence[str]) -> tuple[argparse.Namespace, Settings]:
    parser = _parser()
    options = parser.parse_args(words)
    try:
        settings = Settings.checked(
            options.gpu, dict(options.assume), options.network, options.writable
        )
    except ValueError as error:
        parser.error(str(error))
    if not 0 <= (options.rank or 0) < (options.ranks or 1):
        parser.error(f"--rank={options.rank} is not one of {options.ranks or 1} ranks")
    if not options.is_module and not os.path.exists(options.script):
        missing = f"there is no script '{options.script}'"
        options.script = _python_command(options.script) or parser.error(missing)
    for path in filter(None, (options.json, options.html, options.snapshot)):
        if os.path.realpath(path) == os.path.realpath(options.script):
            parser.error(f"'{path}' is the script, and would be overwritten")
    return options, dataclasses.replace(
        settings, is_command=True, steps=options.steps, wants_snapshot=bool(options.snapshot)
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
    def __init__(self, options: argparse.Namespace, settings: Settings) -> None:
        self._options, self._settings = options, settings
        self._tries = Tries(is_repeated=bool(options.largest or options.ranks))

    def _try_rank(self, arguments: Sequence[str], settings: Settings) -> members.Combined:
        options, variables = self._options, {}
        if options.ranks is not None:
            in_a_machine = min(options.ranks, _GPUS_IN_A_MACHINE)
            variables = launchers.variables_of(settings.rank, options.ranks, in_a_machine)
        script = Script(options.script, options.is_module, arguments, variables)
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
        waiting = {self._options.rank or 0}
        mail: dict[tuple[int, int], list[bytes]] = {}
        # Of each rank that had to stop, how many messages there were by then.
        stopped: dict[int, int] = {}
        while waiting:
            letters = sum(map(len, mail.values()))
            # A new rank goes first, and else the last one that may now get further.
            ready = [rank for rank in sorted(waiting) if rank not in stopped]
            ready += [r for r in sorted(waiting, reverse=True) if stopped.get(r, 0) < letters]
            if not ready:
                raise TryError(max(record.waits for record in results[min(waiting)].records))
            rank = ready[0]
            settings = dataclasses.replace(self._settings, rank=rank, mail=mail)
            results[rank] = self._try_rank(arguments, settings)
            records = results[rank].records
            for record in records:
                mail.update(record.mail)
                waiting |= record.peers - results.keys() if self._options.rank is None else set()
            stopped[rank] = sum(map(len, mail.values()))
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
            result = self.try_with(_with_argument(self._options.arguments, name, value))
            if result.report.fits:
                fitting, best = value, result
            else:
                too_large = value
        if best is None:
            return dataclasses.replace(result, headline=f"Not even {name}=1 fits.\n")
        return dataclasses.replace(best, headline=f"The largest that fits is {name}={fitting}.\n")


def main(words: Sequence[str]) -> int:
    options, settings = _parse(words)
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    command = _Command(options, settings)
    try:
        with settings.writable_folders():
            name = options.largest
            result = command.search(name) if name else command.try_with(options.arguments)
        print(result.headline + result.report.to_text(), end="", flush=True)
        if options.json:
            _engine.write_text(options.json, result.report.to_json())
        if options.html:
            _engine.write_text(options.html, result.report.to_html())
        if options.snapshot:
            _engine.write_text(options.snapshot, result.snapshot)
    except (TryError, OSError, RuntimeError) as error:
        print(f"faux: {error}", file=sys.stderr)
        return 2
    return 0 if result.report.fits else 1
