"""The processes that a dry run starts join it: forks at once, and Python when it imports torch."""

import inspect
import os
import signal
from collections.abc import Mapping
from typing import Any

from fauxtensor._core.diversions import Function, When, divert
from fauxtensor._dry_run.job import Job, current_job
from fauxtensor._dry_run.members import RECORD_SIGNAL, Member


def with_startup(job: Job, variables: Mapping[Any, Any]) -> dict[str, str]:
    """The environment in which Python runs startup.py."""
    decoded = {os.fsdecode(name): os.fsdecode(value) for name, value in variables.items()}
    others = [path for path in decoded.get("PYTHONPATH", "").split(":") if path != str(job.folder)]
    return decoded | {"PYTHONPATH": ":".join([str(job.folder), *others]).rstrip(":")}


def answer_for_record(job: Job) -> None:
    signal.signal(RECORD_SIGNAL, lambda *_: job.member.keep(job.record()))


def _after_fork() -> None:
    if (job := current_job()) is not None and not job.has_ended:
        job.go_on_in_fork()
        answer_for_record(job)


def _exit(original: Function, /, *args: object, **kwargs: object) -> None:
    try:
        if (job := current_job()) is not None and job.member.number == os.getpid():
            job.member.keep(job.record())
    finally:
        original(*args, **kwargs)


def _start_program(original: Function, /, *args: object, **kwargs: object) -> object:
    """The script may have given it another PYTHONPATH."""
    if (job := current_job()) is None:
        return original(*args, **kwargs)
    call = inspect.signature(original).bind(*args, **kwargs)
    given = call.arguments["env"]
    call.arguments["env"] = with_startup(job, os.environ if given is None else given)
    result = original(*call.args, **call.kwargs)
    Member(job.folder, call.arguments["self"].pid).tell("launched")
    return result


def _note_end(original: Function, process: Any, /, *args: object, **kwargs: object) -> object:
    was_running = process.returncode is None
    result = original(process, *args, **kwargs)
    if (job := current_job()) is not None and was_running and process.returncode is not None:
        member = Member(job.folder, process.pid)
        if member.file("life").exists():
            member.tell(f"ended {process.returncode}")
    return result


def declare_patches() -> None:
    os.register_at_fork(after_in_child=_after_fork)
    divert("members", When.IN_FAKE_MODE, "os:_exit")(_exit)
    divert("members", When.IN_FAKE_MODE, "subprocess:Popen._execute_child")(_start_program)
    divert(
        "members",
        When.IN_FAKE_MODE,
        "subprocess:Popen._handle_exitstatus",
        "multiprocessing.popen_fork:Popen.poll",
        "multiprocessing.popen_forkserver:Popen.poll",
    )(_note_end)
