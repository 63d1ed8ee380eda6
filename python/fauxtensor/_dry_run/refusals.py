"""Says why containment has refused something, and what the user can do about it."""

import errno
import functools
import signal
import socket
import sys
import traceback
from collections.abc import Mapping

from fauxtensor._core.diversions import Function, When, divert
from fauxtensor._dry_run.containment import interception
from fauxtensor._dry_run.containment.changes import is_bytecode, listed
from fauxtensor._dry_run.containment.interception import Event
from fauxtensor._dry_run.settings import Settings
from fauxtensor._dry_run.simulation import Simulation, current_simulation

_CHANGING_FILES = "open mkdir remove unlink rmdir symlink link chmod utime truncate"
_REACHING_HOSTS = "socket.connect socket.sendto getaddrinfo gethostbyname"
_UNREACHED = {errno.ENETUNREACH, errno.ECONNREFUSED, errno.EADDRNOTAVAIL}


def _advice(settings: Settings, event: Event) -> str:
    if event is Event.CONNECTION_REFUSED:
        way = "--network" if settings.is_command else "network=True, or `faux run --network`,"
        return f"A dry run has no network; {way} gives it one"
    if settings.is_command:
        return "Here a dry run can only deny writes; --writable=DIR lets those in a folder through"
    if event is Event.PROGRAM_REFUSED:
        return "Without Landlock, a block cannot contain another program; use `faux run`"
    return "A block cannot redirect that; use `faux run`, or name its folder in writable="


def hosts_behind(error: BaseException | None) -> set[str]:
    """The Hub's client fails before it tries a connection."""
    says_offline = error is not None and "offline" in "".join(traceback.format_exception(error))
    return {"huggingface.co"} if says_offline and "huggingface_hub" in sys.modules else set()


def describe(settings: Settings, events: Mapping[Event, set[str]], has_failed: bool) -> list[str]:
    """A line for each kind of refusal."""
    lines = []
    for event, what in (
        (Event.WRITE_REFUSED, "writing"),
        (Event.PROGRAM_REFUSED, "starting"),
        (Event.CONNECTION_REFUSED, "connecting to"),
    ):
        if subjects := [each for each in events.get(event, ()) if not is_bytecode(each)]:
            lines.append(f"{what} {listed(subjects)} was refused. {_advice(settings, event)}")
        elif event is Event.CONNECTION_REFUSED and event in events:
            lines.append(f"a connection has failed. {_advice(settings, event)}")
    if has_failed and (programs := events.get(Event.PROGRAM_UNREACHED)):
        advice = _advice(settings, Event.WRITE_REFUSED)
        lines.append(f"{listed(programs)} was denied any write and any socket. {advice}")
    if dropped := events.get(Event.DROPPED):
        lines.append(f"writes to {listed(dropped)}, open since before the dry run, were dropped")
    return lines


def _advise(simulation: Simulation, error: OSError, event: Event) -> None:
    ended = "The dry run that started this thread has ended; `faux run` waits for threads"
    advice = _advice(simulation.settings, event)
    error.strerror = f"{error.strerror}. {ended if simulation.has_ended else advice}"
    error.args = (error.errno, error.strerror)


def change_file(original: Function, /, *args: object, **kwargs: object) -> object:
    interception.take_refusal()
    try:
        return original(*args, **kwargs)
    except OSError as error:
        event = interception.take_refusal()
        # Those are the overlay's own errors, for a file that it cannot copy.
        if (simulation := current_simulation()) and (
            event or error.errno in {errno.EROFS, errno.EOVERFLOW}
        ):
            _advise(simulation, error, event or Event.WRITE_REFUSED)
        raise


def _reach(original: Function, /, *args: object, **kwargs: object) -> object:
    try:
        return original(*args, **kwargs)
    except OSError as error:
        simulation = current_simulation()
        is_unreached = isinstance(error, socket.gaierror) or error.errno in _UNREACHED
        if simulation is not None and not simulation.settings.network and is_unreached:
            place = args[-1] if isinstance(args[0], socket.SocketType) else args[0]
            parts = place[:2] if isinstance(place, tuple) else [place]
            simulation.refused_hosts.add(
                ":".join(p.decode() if type(p) is bytes else str(p) for p in parts)
            )
            _advise(simulation, error, Event.CONNECTION_REFUSED)
        raise


def _is_offline(original: Function) -> object:
    """Else the client would retry for minutes before it turns to its cache."""
    simulation = current_simulation()
    return original() or (simulation is not None and not simulation.settings.network)


def _set_handler(original: Function, signalnum: int, handler: object) -> object:
    """Libraries put back all handlers as Python knows them. A contained thread would die of it."""
    if signalnum == signal.SIGSYS and interception.is_in_use():
        return signal.getsignal(signalnum)
    return original(signalnum, handler)


def declare_patch_of_the_hub() -> None:
    release = tuple(map(int, sys.modules["huggingface_hub"].__version__.split(".")[:2]))
    target = "huggingface_hub.constants:is_offline_mode"
    divert(When.IN_FAKE_MODE, target, only_if=release >= (1, 2))(_is_offline)


def declare_patches() -> None:
    divert(When.ALWAYS, "signal:signal")(_set_handler)
    in_a_mode = functools.partial(divert, When.IN_FAKE_MODE)
    in_a_mode("io:open", "subprocess:Popen.__init__")(change_file)
    in_a_mode(*(f"os:{name}" for name in _CHANGING_FILES.split()))(change_file)
    in_a_mode(*(f"_socket:{name}" for name in _REACHING_HOSTS.split()))(_reach)
