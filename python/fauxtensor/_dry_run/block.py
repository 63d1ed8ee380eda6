"""`with dry_run()`: a lenient fake mode with its profile, contained within this process."""

import contextlib
import dataclasses
import os
import pathlib
import threading
from collections.abc import Iterator, Mapping
from typing import Any, Self

from fauxtensor import _engine
from fauxtensor._core.profile import Profile
from fauxtensor._dry_run import members, older_objects, patches, pipelines, refusals
from fauxtensor._dry_run.containment import changes, interception, older_files
from fauxtensor._dry_run.containment.interception import Event, Interception
from fauxtensor._dry_run.settings import Folders, Settings
from fauxtensor._dry_run.simulation import Simulation


def _as_notes(troubles: list[str]) -> list[str]:
    return [f"{trouble}, so figures may be too low" for trouble in troubles]


class _Containment(threading.local):
    """That of a thread's first block lasts until its last has ended, in whatever order they do."""

    def __init__(self) -> None:
        self.blocks, self.held = 0, contextlib.ExitStack()

    def __enter__(self) -> None:
        self.blocks += 1

    def __exit__(self, *exception: object) -> None:
        self.blocks -= 1
        if self.blocks == 0:
            self.held.close()


_containment = _Containment()


class DryRun(Profile):
    """What `dry_run` gives. It is a profile that brings its own mode."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._settings = settings
        self._simulation: Simulation | None = None
        self._events: dict[Event, set[str]] = {}
        self._running = contextlib.ExitStack()

    def __enter__(self) -> Self:
        if self._recorder is not None:
            raise RuntimeError("this dry run is already running")
        self._final, self._events = None, {}
        with contextlib.ExitStack() as running:
            running.enter_context(patches.applied())
            running.enter_context(_containment)
            # Within another dry run, that one's containment holds.
            contains = interception.current_policy() is None and not self._settings.lets_all_through
            holder = _containment.held if contains else running
            holder.enter_context(self._settings.writable_folders())
            scratch = holder.enter_context(interception.scratch_folder())
            self._simulation = simulation = Simulation(self._settings, scratch / "run")
            self._settings.publish(simulation.folder)
            older = older_objects.instances_of((*older_files.WRITERS, *older_objects.STATEFUL))
            running.enter_context(older_objects.restoring(older))
            if contains:
                files = [each for each in older if isinstance(each, older_files.WRITERS)]
                holder.enter_context(self._contained(simulation, files))
            running.enter_context(older_objects.own_multiprocessing())
            running.enter_context(simulation.running())
            running.callback(self._finish, simulation, os.getpid())
            self._recorder, self._running = simulation.recorder, running.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        error = exception[1] if isinstance(exception[1], Exception) else None
        if self._simulation is not None and not self._settings.network:
            self._simulation.refused_hosts |= refusals.hosts_behind(error)
        self._running.close()
        if error is not None:
            for line in refusals.describe(self._settings, self._events, has_failed=True):
                error.add_note(f"In the dry run, {line}")

    @contextlib.contextmanager
    def _contained(self, simulation: Simulation, open_files: list[Any]) -> Iterator[None]:
        settings, start, owner = self._settings, os.getcwd(), os.getpid()
        containment = Interception(
            simulation.folder.parent,
            shadowed="/",
            writable=settings.writable,
            network=settings.network,
            python_path=simulation.folder,
            # A driver that once fails to start stays broken for real work.
            devices=["/dev/nvidia", "/dev/dxg"],
        )
        older_files.flush(open_files)
        with contextlib.ExitStack() as contained:
            contained.enter_context(older_files.private_mappings(settings.lets_through))
            contained.callback(containment.release_native_threads)
            try:
                contained.enter_context(interception.under(containment.policy))
            except OSError as error:
                raise RuntimeError(
                    f"this kernel cannot contain a block of code ({error.strerror}). Use `faux "
                    f"run`, or let all that it does be real with network=True, writable='/'"
                ) from None
            try:
                yield
            finally:
                older_files.flush(open_files)
            if os.getpid() != owner:
                # A fork stays in the dry run to its end.
                contained.pop_all()
                return
        if changes.is_within(os.getcwd(), [str(simulation.folder.parent)]):
            os.chdir(start)
        self._events = containment.events()
        if simulation.refused_hosts:
            self._events[Event.CONNECTION_REFUSED] = simulation.refused_hosts
        if self._final is not None:
            with_torch = self._events.get(Event.LOADED_TORCH, ())
            self._final.notes += _as_notes(members.outsiders(simulation.folder, with_torch))
            self._final.notes += refusals.describe(settings, self._events, has_failed=False)
            self._final.notes += changes.describe(containment.changes())

    def _finish(self, simulation: Simulation, owner: int) -> None:
        try:
            if os.getpid() != owner:
                simulation.member.keep(simulation.record())
                return
            simulation.wait_for_threads()
            if any(
                t.native_id in simulation.threads and not t.daemon for t in threading.enumerate()
            ):
                simulation.recorder.note(f"a thread {members.OUTLASTS}")
            simulation.troubles.update(members.gather(simulation.folder))
            self._final, self._ended = self._report, simulation.recorder
        finally:
            self._recorder = None

    @property
    def _own_figures(self) -> _engine.Recorder | None:
        if self._simulation is None or self._recorder is None:
            return None
        return (
            None if members.members_of(self._simulation.folder, but=os.getpid()) else self._recorder
        )

    @property
    def _report(self) -> _engine.ProfileReport:
        if self._simulation is None or self._recorder is None:
            return super()._report
        whole = members.combine(
            self._simulation.folder, self._settings, os.getpid(), self._simulation.record()
        )
        whole.report.notes += _as_notes(whole.troubles)
        if any(each.is_needed for each in self._simulation.nccl.messages):
            whole.report.notes += [pipelines.WITHOUT_BUBBLES]
        return whole.report

    def save(self, path: str | os.PathLike[str]) -> None:
        """Also writes a snapshot for PyTorch's memory viewer, if the name ends in .pickle.

        The file is real, also within the block.
        """
        if self._simulation is None:
            raise RuntimeError("nothing was measured: use `with dry_run() as p`")
        is_snapshot = pathlib.Path(path).suffix.lower() == ".pickle"
        contents = self._simulation.snapshot() if is_snapshot else self._form_for(path)
        path = os.path.abspath(path)
        has_folder = os.path.isdir(os.path.dirname(path))
        with interception.under(None):
            if has_folder:
                os.makedirs(os.path.dirname(path), exist_ok=True)
            _engine.write_text(path, contents)


def dry_run(
    gpu: str = "h100",
    *,
    assume: Mapping[str, bool | int | float] | None = None,
    network: bool = False,
    writable: Folders = (),
    eager: bool = False,
    calibration: str | os.PathLike[str] | None = None,
    link_speed: float | None = None,
    network_speed: float | None = None,
) -> DryRun:
    """A context manager that runs a job on fake tensors, and tells whether it fits on `gpu`.

    Where the job needs an unknown value, it gets an assumption, which `notes` lists with its source
    line. `assume` gives other values by such lines, as in {"train.py:12": 0.5}.

    What the job does to files vanishes at the end, except in the folders of `writable`. It reaches
    no other program's socket, unless `network` is set. With `eager`, torch.compile has no effect.

    `calibration` names a file from `faux calibrate`. The speeds are each GPU's in GB/s and in one
    direction, inside a machine and between machines.
    """
    settings = Settings.checked(gpu, assume or {}, network, writable)
    settings = settings.with_timing(calibration, link_speed, network_speed)
    return DryRun(dataclasses.replace(settings, eager=eager))
