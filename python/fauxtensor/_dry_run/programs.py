"""The processes that a dry run starts join it: forks at once, and Python when it imports torch."""

import inspect
import os
import signal
from collections.abc import Mapping
from typing import Any

from fauxtensor._core.diversions import Function, When, divert
from fauxtensor._dry_run.members import RECORD_SIGNAL, Member
from fauxtensor._dry_run.simulation import Simulation, current_simulation


def with_startup(simulation: Simulation, variables: Mapping[Any, Any]) -> dict[str, str]:
    """The environment in which Python runs startup.py."""
    decoded = {os.fsdecode(name): os.fsdecode(value) for name, value in variables.items()}
    others = [
        path for path in decoded.get("PYTHONPATH", "").split(":") if path != str(simulation.folder)
    ]
    return decoded | {"PYTHONPATH": ":".join([str(simulation.folder), *others]).rstrip(":")}


def answer_for_record(simulation: Simulation) -> None:
    signal.signal(RECORD_SIGNAL, lambda *_: simulation.member.keep(simulation.record()))


def _after_fork() -> None:
    if (simulation := current_simulation()) is not None and not simulation.has_ended:
        simulation.go_on_in_fork()
        answer_for_record(simulation)


def _exit(original: Function, /, *args: object, **kwargs: object) -> None:
    try:
        if (
            simulation := current_simulation()
        ) is not None and simulation.member.number == os.getpid():
            simulation.member.keep(simulation.record())
    finally:
        original(*args, **kwargs)


def _start_program(original: Function, /, *args: object, **kwargs: object) -> object:
    """The script may have given it another PYTHONPATH."""
    if (simulation := current_simulation()) is None:
        return original(*args, **kwargs)
    call = inspect.signature(original).bind(*args, **kwargs)
    given = call.arguments["env"]
    call.arguments["env"] = with_startup(simulation, os.environ if given is None else given)
    result = original(*call.args, **call.kwargs)
    Member(simulation.folder, call.arguments["self"].pid).tell("launched")
    return result


def _note_end(original: Function, process: Any, /, *args: object, **kwargs: object) -> object:
    was_running = process.returncode is None
    result = original(process, *args, **kwargs)
    if (
        (simulation := current_simulation()) is not None
        and was_running
        and process.returncode is not None
    ):
        member = Member(simulation.folder, process.pid)
        if member.file("life").exists():
            member.tell(f"ended {process.returncode}")
    return result


def declare_patches() -> None:
    os.register_at_fork(after_in_child=_after_fork)
    divert(When.IN_FAKE_MODE, "os:_exit")(_exit)
    divert(When.IN_FAKE_MODE, "subprocess:Popen._execute_child")(_start_program)
    divert(
        When.IN_FAKE_MODE,
        "subprocess:Popen._handle_exitstatus",
        "multiprocessing.popen_fork:Popen.poll",
        "multiprocessing.popen_forkserver:Popen.poll",
    )(_note_end)
