"""Turns measured calls into the file of a calibration."""

import collections
import json
import statistics
from collections.abc import Iterable
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from fauxtensor import _engine
from fauxtensor._core.modes import FakeMode
from fauxtensor._core.operators import overload_named
from fauxtensor._dry_run.calibration.measuring import Blank, Measured
from fauxtensor._torch_patches.launches import SkippedKernel

_VERSION = 1


def _work_of(
    call: Measured, recorder: _engine.Recorder
) -> tuple[str, str, list[float], float] | None:
    """None if Faux does not take the call for one kernel of its own."""
    args, kwargs = tree_map_only(Blank, Blank.made, call.arguments)
    run = SkippedKernel(call.name, call.source).run if call.source else overload_named(call.name)
    precision = "tf32" if call.allows_tf32 else "ieee"
    earlier = torch.backends.cuda.matmul.fp32_precision
    torch.backends.cuda.matmul.fp32_precision = precision
    try:
        run(*args, **kwargs)
    except RuntimeError:
        # What it gives depends on values.
        return None
    finally:
        torch.backends.cuda.matmul.fp32_precision = earlier
    work = _engine.latest_work(recorder)
    is_own = work and (call.source or call.name.partition(".")[0].removesuffix("_") == work[1])
    return work if is_own else None


def text_of(calls: Iterable[Measured], gpu: str) -> str:
    # Calls that are nearly alike share a row.
    alike: dict[tuple[Any, ...], list[tuple[float, ...]]] = collections.defaultdict(list)
    with FakeMode(cuda=gpu):
        recorder = _engine.Recorder()
        for call in calls:
            if work := _work_of(call, recorder):
                family, op, features, seconds = work
                key = family, op, *(round(1.5 * each) for each in features)
                alike[key].append((call.seconds / seconds, call.launches, *features))
        recorder.stop()
    families: dict[str, dict[str, list[list[float]]]] = collections.defaultdict(dict)
    for (family, op, *_), rows in sorted(alike.items()):
        ratio, launches, *features = map(statistics.median, zip(*rows, strict=True))
        features = [round(each, 1) if round(each, 1) % 1 else round(each) for each in features]
        while features and features[-1] == 0:
            features.pop()
        families[family].setdefault(op, []).append([round(ratio, 3), int(launches), *features])
    head = {"format": "faux-calibration", "version": _VERSION, "gpu": gpu}
    whole = head | {"torch": torch.__version__, "families": families}
    return json.dumps(whole, separators=(",", ":")).replace("]],", "]],\n") + "\n"
