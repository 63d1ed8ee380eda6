"""Times rivals in turns, so that a busy spell of the machine slows them all."""

from collections.abc import Callable, Iterable


def best_in_turns(rivals: Iterable[Callable[[], float]], rounds: int) -> list[float]:
    """The least time that each rival has reported."""
    in_order = list(rivals)
    times = [[rival() for rival in in_order] for _ in range(rounds)]
    return [min(own) for own in zip(*times, strict=True)]
