"""`faux run`: the dry run of an unchanged script, in as many tries as its question takes."""

import ast
import contextlib
import copy
import dataclasses
import itertools
import os
import shutil
import signal
import sys
from collections.abc import Sequence

import torch

from fauxtensor import _engine
from fauxtensor._cli.search import MOST_SEARCHED, Search
from fauxtensor._core import traces
from fauxtensor._dry_run import assumptions, launchers, members, pipelines, progress, refusals
from fauxtensor._dry_run.containment import changes
from fauxtensor._dry_run.containment.interception import Event
from fauxtensor._dry_run.monitor import Outcome
from fauxtensor._dry_run.script import Script
from fauxtensor._dry_run.settings import Settings
from fauxtensor._dry_run.tries import Tries, TryError

_DEFAULT_SECONDS = 20
_TABLE_FOOTER = "With one GPU, the report has the details and the notes.\n"
# For what a search finds, since Faux's figures are not exact.
_MARGIN = 0.01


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


def _outputs_of(flags: _engine.RunFlags) -> list[str]:
    return [*filter(None, (flags.json, flags.html, flags.snapshot, flags.trace))]


def _script_of(flags: _engine.RunFlags) -> str:
    name: str | None = flags.script[0]
    if not flags.is_module and not os.path.exists(flags.script[0]):
        name = _python_command(flags.script[0])
    if name is None:
        raise ValueError(f"there is no script '{flags.script[0]}'")
    for path in _outputs_of(flags):
        if os.path.realpath(path) == os.path.realpath(name):
            raise ValueError(f"'{path}' is the script, and would be overwritten")
        if flags.calibration and os.path.realpath(path) == os.path.realpath(flags.calibration):
            raise ValueError(f"'{path}' is the calibration, and would be overwritten")
    return name


def _settings_of(flags: _engine.RunFlags, gpu: str) -> Settings:
    assume = dict(map(_assumption, flags.assume))
    settings = Settings.checked(gpu, assume, flags.network, flags.writable)
    if (flags.rank or 0) >= (flags.ranks or 1):
        raise ValueError(f"--rank={flags.rank} is not one of {flags.ranks or 1} ranks")
    if flags.setup is not None and not os.path.isfile(flags.setup):
        raise ValueError(f"there is no file '{flags.setup}' for --setup")
    return dataclasses.replace(
        settings.with_timing(flags.calibration, flags.link_speed, flags.network_speed),
        is_command=True,
        eager=flags.eager,
        steps=flags.steps,
        seconds=flags.seconds or (None if flags.steps else _DEFAULT_SECONDS),
        raises=not flags.largest,
        margin=_MARGIN if flags.largest else 0,
        option=flags.largest,
        setup=flags.setup and os.path.abspath(flags.setup),
        wants_snapshot=bool(flags.snapshot),
        wants_trace=bool(flags.trace),
    )


@dataclasses.dataclass(frozen=True)
class _Result:
    report: _engine.ProfileReport
    snapshot: bytes
    spans: dict[int, list[traces.Span]]
    option_value: int | None
    # What stands before the report.
    headline: str = ""


def _fullness(report: _engine.ProfileReport) -> tuple[bool, bool, int]:
    return report.runs_out, not report.fits, report.peak_reserved_bytes(torch.device("cuda"))


def _load_of(report: _engine.ProfileReport) -> float | None:
    """See search.Point. What a job that fits keeps in its cache, it does not need."""
    if not report.fits and not report.runs_out:
        return None
    memory = report.memory(torch.device("cuda"))
    if report.fits:
        return min(memory.peak.total / memory.capacity_bytes, 1)
    return max(report.peak_reserved_bytes(memory.device) / memory.capacity_bytes, 1.001)


def _doubts_about(outcome: Outcome, rank: int | None) -> list[str]:
    """Why what has run may not be the job. `rank` is None if it has no others."""
    combined = outcome.combined
    script = "the script" if rank is None else f"rank {rank} of the script"
    if outcome.status < 0:
        return [f"{script} was killed by {signal.Signals(-outcome.status).name}"]
    if outcome.status or not (combined.records or combined.troubles):
        failure = next(filter(None, (record.failure for record in combined.records)), "")
        return [f"{script} failed{failure and f' with {failure}'}"]
    if combined.troubles or combined.report.doubts or any(r.waits for r in combined.records):
        return combined.troubles
    if combined.report.peak_reserved_bytes(torch.device("cuda")) == 0:
        return ["no work reached a GPU"]
    if any(r.lacks_steps for r in combined.records) and not any(r.steps for r in combined.records):
        return ["it made an optimizer, and no training step"]
    return []


def _value_in(arguments: Sequence[str], name: str) -> int | None:
    words = [part for word in arguments for part in word.split("=", 1)]
    given = [value for word, value in itertools.pairwise(words) if word == name]
    return int(given[0]) if given and given[0].isdigit() else None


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


def _on_one_timeline(results: dict[int, members.Combined]) -> dict[int, list[traces.Span]]:
    """Makes the stages of a pipeline wait for each other. Gives the last step of each."""
    busiest = {
        rank: max(combined.records, key=lambda each: each.report.seconds)
        for rank, combined in sorted(results.items())
        if combined.records
    }
    spans = {}
    for rank, delays in pipelines.delays_of(
        {r: each.messages for r, each in busiest.items()}
    ).items():
        pipelines.add_bubbles(results[rank].report, delays)
        spans[rank] = [
            (op, module, gpu, stream, start + delays.at(start), end + delays.at(start))
            for op, module, gpu, stream, start, end in busiest[rank].spans
        ]
    return spans


class _Command:
    def __init__(self, flags: _engine.RunFlags, gpu: str, tries: Tries) -> None:
        self._flags, self._script, self._tries = flags, _script_of(flags), tries
        self.settings = _settings_of(flags, gpu)

    def _try_rank(self, arguments: Sequence[str], settings: Settings) -> members.Combined:
        flags, variables = self._flags, {}
        if flags.ranks is not None:
            variables = launchers.variables_of(settings.rank, flags.ranks)
        script = Script(self._script, flags.is_module, arguments, variables)
        outcome = self._tries.run(settings, script)
        ran_out = [record for record in outcome.combined.records if record.failures]
        recovered = not (outcome.status or outcome.combined.troubles)
        if settings.raises and not all(recovered and each.has_recovered for each in ran_out):
            print("faux: it ran out of memory, and runs again to show its need", file=sys.stderr)
            outcome = self._tries.run(dataclasses.replace(settings, raises=False), script)
            outcome.combined.report.doubts += ["it ran out of memory in one of two runs"]
        combined, events = outcome.combined, outcome.findings.events
        has_failed = bool(outcome.status or combined.troubles or not combined.records)
        if hosts := {host for record in combined.records for host in record.refused_hosts}:
            events[Event.CONNECTION_REFUSED] = hosts
        elif not has_failed:
            # Launchers try a port to see that it is free.
            events.pop(Event.CONNECTION_REFUSED, None)
        refused = refusals.describe(settings, events, has_failed)
        for line in refused if has_failed else ():
            print(f"faux: {line}", file=sys.stderr)
        report = combined.report
        report.doubts = _doubts_about(outcome, flags.ranks and settings.rank) + report.doubts
        steps = max((record.steps for record in combined.records), default=0)
        extent = progress.extent_text(steps, outcome.is_stopped, has_failed)
        report.remarks = [*filter(None, [extent]), *report.remarks]
        report.notes = refused + changes.describe(outcome.findings.changes) + report.notes
        return combined

    def try_with(self, arguments: Sequence[str]) -> _Result:
        """That of the fullest rank. Only those that send to each other differ from rank 0."""
        results: dict[int, members.Combined] = {}
        waiting = {self._flags.rank or 0}
        sent_objects: dict[tuple[int, int], list[bytes]] = {}
        # Of each rank that had to stop, how many messages there were by then.
        stopped: dict[int, int] = {}
        steps = 0
        while waiting:
            sent = sum(map(len, sent_objects.values()))
            # A new rank goes first, and else the last one that may now get further.
            ready = [rank for rank in sorted(waiting) if rank not in stopped]
            ready += [r for r in sorted(waiting, reverse=True) if stopped.get(r, 0) < sent]
            if not ready:
                raise TryError(max(record.waits for record in results[min(waiting)].records))
            rank = ready[0]
            settings = dataclasses.replace(self.settings, rank=rank, sent_objects=sent_objects)
            if steps:
                # The stages of a pipeline must make the same steps, to meet on one timeline.
                settings = dataclasses.replace(settings, steps=steps, seconds=None)
            results[rank] = self._try_rank(arguments, settings)
            records = results[rank].records
            if results[rank].report.doubts and not any(record.waits for record in records):
                break
            for record in records:
                sent_objects.update(record.sent_objects)
                waiting |= record.peers - results.keys() if self._flags.rank is None else set()
            stopped[rank] = sum(map(len, sent_objects.values()))
            if not any(record.waits for record in records):
                waiting.remove(rank)
                steps = (
                    steps or max(each.steps * each.is_stopped for each in records) if records else 0
                )
        rank = max(results, key=lambda each: _fullness(results[each].report))
        report, records = results[rank].report, results[rank].records
        spans = _on_one_timeline(results)
        if len(results) > 1:
            ranks = ", ".join(map(str, sorted(results)))
            report.notes += [f"this is rank {rank}, the fullest of {ranks}"]
        fullest = max(records, key=lambda each: _fullness(each.report), default=None)
        values = (record.option_value for record in records)
        return _Result(
            report, fullest.snapshot if fullest else b"", spans, next(filter(None, values), None)
        )

    def answer(self) -> _Result:
        with self.settings.writable_folders():
            name = self._flags.largest
            return self.search(name) if name else self.try_with(self._flags.script[1:])

    def search(self, name: str) -> _Result:
        arguments, results = self._flags.script[1:], {}
        if (own := _value_in(arguments, name)) is None:
            as_it_is = self.try_with(arguments)
            if own := as_it_is.option_value:
                results[own] = as_it_is
        search = Search(own or 1)
        while (value := search.next()) is not None:
            if value not in results:
                print(f"faux: trying {name}={value}", file=sys.stderr)
                results[value] = self.try_with(_with_argument(arguments, name, value))
            search.add(value, _load_of(results[value].report))
        fitting, too_large = search.fitting, search.too_large
        refused = f" It fails with {', '.join(map(str, search.refused))}." * bool(search.refused)
        if fitting is None:
            first = too_large.value if too_large else search.refused[0]
            headline = f"Not even {name}={first} fits.{refused}\n" if too_large else ""
            return dataclasses.replace(results[first], headline=headline)
        if fitting.value == MOST_SEARCHED:
            raise TryError(f"{name}={fitting.value} still fits; the search ends there")
        headline = f"The largest that fits is {name}={fitting.value}."
        headline += f" It leaves {_MARGIN:.0%} of the GPU as a margin, which the figures leave out."
        if search.ceiling <= MOST_SEARCHED and (not too_large or search.ceiling < too_large.value):
            refused += " So the limit is the script's own, and not the memory."
        headline += f"{refused}\n"
        return dataclasses.replace(results[fitting.value], headline=headline)


def _text_of(report: _engine.ProfileReport, verbose: bool) -> str:
    if verbose:
        return report.to_text()
    brief = copy.copy(report)
    brief.notes = [note for note in report.notes if not assumptions.is_minor(note)]
    return brief.to_summary() + "With -v, the report has all tensors, FLOPs and notes.\n"


def _status_of(report: _engine.ProfileReport) -> int:
    return 0 if report.fits else 1 if report.runs_out else 2


def _table_of(results: dict[str, _Result]) -> str:
    rows, remarks = [("GPU", "Verdict", "Reserves", "Of", "Time")], ""
    footer = _TABLE_FOOTER
    for gpu, result in results.items():
        report, time = result.report, result.report.step_time
        memory = report.memory(torch.device("cuda"))
        sizes = report.peak_reserved_bytes(torch.device("cuda")), memory.capacity_bytes
        seconds = _engine.seconds_text(time.seconds) if report.fits else ""
        if any(each.calls_without_estimate for each in time.operators):
            seconds = seconds and f"at least {seconds}"
            footer = f'"At least" means that some kernels have no estimate. {_TABLE_FOOTER}'
        if time.gpu != time.calibrated_on:
            seconds = seconds and f"{seconds}, scaled by the data sheet"
        verdict = ("Fits", "Does not fit", "Cannot tell")[_status_of(report)]
        rows.append((gpu, verdict, *map(_engine.bytes_text, sizes), seconds))  # type: ignore[arg-type]
        is_unknown = _status_of(report) == 2
        if remark := report.to_summary().splitlines()[0] if is_unknown else result.headline:
            remarks += f"{gpu}: {remark.strip()}\n"
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() + "\n" for row in rows)
    return "".join(lines) + remarks + footer


def _report(result: _Result, flags: _engine.RunFlags) -> None:
    print(result.headline + _text_of(result.report, flags.verbose), end="", flush=True)
    if flags.json:
        _engine.write_text(flags.json, result.report.to_json())
    if flags.html:
        _engine.write_text(flags.html, result.report.to_html())
    if flags.snapshot:
        _engine.write_text(flags.snapshot, result.snapshot)
    if flags.trace:
        _engine.write_text(flags.trace, traces.text_of(result.spans))


def main(flags: _engine.RunFlags) -> int:
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        tries = Tries()
        commands = [_Command(flags, gpu.strip(), tries) for gpu in flags.gpu.split(",")]
        if len(commands) > 1 and _outputs_of(flags):
            raise ValueError(f"'{_outputs_of(flags)[0]}' can hold the report of one GPU only")
        results = {command.settings.gpu: command.answer() for command in commands}
        if len(commands) > 1:
            print(_table_of(results), end="", flush=True)
        else:
            _report(results[commands[0].settings.gpu], flags)
    except (TryError, OSError, RuntimeError, ValueError) as error:
        print(f"faux: {error}", file=sys.stderr)
        return 2
    return max(_status_of(result.report) for result in results.values())
