"""What the time of a kernel that Inductor has generated depends on, by its source."""

import collections
import math
import re
from collections.abc import Mapping
from typing import Any

_ACCESS = re.compile(r"tl\.(load|store|atomic_\w+)\((\w+) \+ \((.*?)\)(?:, |\)$|\)\.)", re.M)
_AXIS = re.compile(r"\b([xyz]|r\d_)(?:\d|index)")
# A longer row has left the cache when a loop comes back to it.
_MOST_CACHED_ROW_BYTES = 1 << 17


class Traffic:
    def __init__(self, source: str) -> None:
        # By a pointer and whether it is read: how often the source has each index.
        self._accesses: dict[tuple[str, bool], collections.Counter[str]] = {}
        for kind, pointer, index in _ACCESS.findall(source):
            self._accesses.setdefault((pointer, kind == "load"), collections.Counter())[index] += 1
        self._statements = len(re.findall(r"^ +tmp\d+ = ", source, re.M))
        self._is_across_rows = "ynumel" in source or bool(re.search(r"\(x\d \+ \d+\*r0_", source))
        self._known: dict[tuple[object, ...], list[float]] = {}

    def of(self, arguments: Mapping[str, Any]) -> list[float] | None:
        """The bytes, and then the features. None if the source does not show them."""
        lengths = {
            name.removesuffix("numel"): value
            for name, value in arguments.items()
            if name.endswith("numel") and isinstance(value, int)
        }
        if not lengths or not self._accesses:
            return None
        if (key := (*lengths.values(),)) not in self._known:
            self._known[key] = self._traffic(lengths, arguments)
        return self._known[key]

    def _traffic(self, lengths: Mapping[str, int], arguments: Mapping[str, Any]) -> list[float]:
        row = math.prod(length for axis, length in lengths.items() if axis.startswith("r"))
        moved = requested = 1.0
        for (pointer, _), indices in self._accesses.items():
            if (tensor := arguments.get(pointer)) is None:
                continue
            items = {i: math.prod(lengths.get(a, 1) for a in {*_AXIS.findall(i)}) for i in indices}
            passes = max(indices.values()) if row * tensor.itemsize > _MOST_CACHED_ROW_BYTES else 1
            moved += passes * tensor.itemsize * min(sum(items.values()), tensor.numel())
            requested += tensor.itemsize * sum(items[i] * count for i, count in indices.items())
        statements = self._statements * math.prod(lengths.values())
        return [
            moved,
            3.0 * (row > 1),
            0.4 * math.log2(max(row, 1)),
            1.0 * math.log2(max(requested / moved, 1)),
            2.0 * math.log2(1 + statements / moved),
            2.0 * self._is_across_rows,
        ]
