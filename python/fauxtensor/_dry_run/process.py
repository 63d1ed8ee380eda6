"""Makes this process a part of a dry run, from now to its end."""

import atexit
import contextlib
import os
import pathlib
import pickle
import sys
import threading

from fauxtensor._dry_run import patches, refusals
from fauxtensor._dry_run.job import Job
from fauxtensor._dry_run.programs import answer_for_record, with_startup
from fauxtensor._dry_run.settings import Settings
from fauxtensor._torch_patches import distributed

_joined = contextlib.ExitStack()


def join(folder: str | pathlib.Path) -> None:
    if not os.path.exists(f"{folder}/settings"):
        raise ImportError("the dry run that started this process has ended")
    job = Job(Settings.read(pathlib.Path(folder)), pathlib.Path(folder))
    os.environ.update(with_startup(job, os.environ))
    if threading.current_thread() is threading.main_thread():
        answer_for_record(job)
    else:
        job.troubles.add("a process imported torch on a side thread, so its others were not fake")
    _joined.enter_context(patches.applied())
    _joined.enter_context(job.running())
    for route, letters in job.settings.mail.items():
        if route[0] != job.settings.rank:
            distributed.mail[route] = list(map(pickle.loads, letters))
    atexit.register(_leave, job)


def _leave(job: Job) -> None:
    if not job.settings.network:
        job.refused_hosts |= refusals.hosts_behind(getattr(sys, "last_value", None))
    job.member.keep(job.record())
    if threading.current_thread() is threading.main_thread():
        _joined.close()
