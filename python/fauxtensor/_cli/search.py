"""Searches the largest value of a script's argument that fits, in few tries."""

import dataclasses
from collections.abc import Iterator

MOST_SEARCHED = 1 << 24
# The search ends once a value that is larger by this share does not fit.
_PRECISION = 0.02
_MOST_REFUSALS_IN_A_ROW = 4
_LONGEST_LEAP = 64


@dataclasses.dataclass(frozen=True)
class Point:
    value: int
    # The share of the GPU that the job takes. It is above 1 if the job does not fit.
    load: float


def _crossing(a: Point, b: Point) -> float | None:
    """Where the line through both reaches a full GPU."""
    slope = (b.load - a.load) / (b.value - a.value)
    return a.value + (1 - a.load) / slope if slope > 0 else None


def _by_roundness(low: int, near: int) -> Iterator[int]:
    """Values above `low` and up to `near`. A script mostly wants a multiple of a power of 2."""
    yield near
    for shift in range(near.bit_length() - 1, 0, -1):
        if (value := near >> shift << shift) > low:
            yield value
    yield from range(near - 1, low, -1)


def _roundest_middle(low: int, high: int) -> int:
    quarter = (high - low) // 4
    return max(range(low + 1 + quarter, high - quarter), key=lambda n: n & -n)


class Search:
    def __init__(self, start: int) -> None:
        self._start = start
        self._points: list[Point] = []
        self.refused: list[int] = []
        self._refusals_in_a_row = 0
        # From here on, the script seems to refuse every value.
        self.ceiling = MOST_SEARCHED + 1

    def add(self, value: int, load: float | None) -> None:
        """With no `load`, the script has refused that value."""
        self._refusals_in_a_row = self._refusals_in_a_row + 1 if load is None else 0
        if load is None:
            self.refused.append(value)
            is_searching_down = self.ceiling <= MOST_SEARCHED
            if self._points and (is_searching_down or self._refusals_in_a_row > 2):
                self.ceiling = min(self.refused[-self._refusals_in_a_row :])
                self._refusals_in_a_row = 0
        else:
            self._points.append(Point(value, load))

    @property
    def too_large(self) -> Point | None:
        return min((p for p in self._points if p.load > 1), key=lambda p: p.value, default=None)

    @property
    def fitting(self) -> Point | None:
        limit = self.too_large.value if self.too_large else MOST_SEARCHED + 1
        below = (point for point in self._points if point.load <= 1 and point.value < limit)
        return max(below, key=lambda point: point.value, default=None)

    def _estimate(self) -> float:
        low, high = self.fitting, self.too_large
        if low and high:
            # Fragmentation bends the line, which then creeps up from one side.
            creeps = len(self._points) > 4 and len({p.load > 1 for p in self._points[-3:]}) == 1
            return (low.value + high.value) / 2 if creeps else _crossing(low, high) or low.value
        nearest = sorted(self._points, key=lambda point: point.value, reverse=high is None)[:2]
        first = nearest[0]
        guess = _crossing(*nearest) if len(nearest) == 2 else first.value / max(first.load, 1e-9)
        if high is not None:
            return guess or first.value / 2
        return min(guess or float("inf"), _LONGEST_LEAP * first.value)

    def next(self) -> int | None:
        """None once it has ended."""
        if self._refusals_in_a_row >= _MOST_REFUSALS_IN_A_ROW:
            return None
        if not self._points:
            others = [self._start, 2 * self._start, 8, 64, 1]
            return next((value for value in others if value not in self.refused), None)
        low = self.fitting.value if self.fitting else 0
        high = min(self.too_large.value, self.ceiling) if self.too_large else self.ceiling
        step = max(1, int(_PRECISION * low))
        if high - low <= step:
            return None
        estimate = self._estimate()
        if estimate >= self.ceiling:
            estimate = _roundest_middle(low, high)
        near = max(min(int(estimate), high - step), low + min(step, high - low - 1))
        return next(
            (value for value in _by_roundness(low, near) if value not in self.refused), None
        )
