"""Makes this process a part of a dry run, from now to its end."""

import atexit
import contextlib
import importlib.machinery
import os
import pathlib
import pickle
import sys
import threading
import types

from fauxtensor._dry_run import patches, refusals
from fauxtensor._dry_run.programs import answer_for_record, with_startup
from fauxtensor._dry_run.settings import Settings
from fauxtensor._dry_run.simulation import Simulation, sent_objects

_joined = contextlib.ExitStack()


def join(folder: str | pathlib.Path) -> None:
    if not os.path.exists(f"{folder}/settings"):
        raise ImportError("the dry run that started this process has ended")
    simulation = Simulation(Settings.read(pathlib.Path(folder)), pathlib.Path(folder))
    os.environ.update(with_startup(simulation, os.environ))
    if threading.current_thread() is threading.main_thread():
        answer_for_record(simulation)
    else:
        simulation.troubles.add(
            "a process imported torch on a side thread, so its others were not fake"
        )
    _joined.enter_context(patches.applied())
    _joined.enter_context(simulation.running())
    for route, sent in simulation.settings.sent_objects.items():
        if route[0] != simulation.settings.rank:
            sent_objects[route] = list(map(pickle.loads, sent))
    atexit.register(_leave, simulation)
    if simulation.settings.setup is not None:
        _import_setup(simulation.settings.setup)


def _import_setup(path: str) -> None:
    """It stays a module, since torch.compile and pickle look its functions up there."""
    loader = importlib.machinery.SourceFileLoader("_faux_setup", path)
    module = sys.modules[loader.name] = types.ModuleType(loader.name)
    module.__file__ = path
    exec(loader.source_to_code(loader.get_data(path), path), vars(module))


def _leave(simulation: Simulation) -> None:
    if not simulation.settings.network:
        simulation.refused_hosts |= refusals.hosts_behind(getattr(sys, "last_value", None))
    simulation.member.keep(simulation.record())
    if threading.current_thread() is threading.main_thread():
        _joined.close()
