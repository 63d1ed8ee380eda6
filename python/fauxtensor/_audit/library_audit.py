"""Audits the operators of some namespaces on the calls that a program makes to them."""

import contextlib
import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from fauxtensor import _engine
from fauxtensor._audit.audit import audit
from fauxtensor._audit.derive import derive
from fauxtensor._core import diversions, subjects
from fauxtensor._core.operators import call_of, overload_named
from fauxtensor._torch_release import RELEASE

NOT_CALLED = "no test called it"
# Each costs a new process, or the whole timeout.
_FATAL = ("crash", "hang")
_MOST_EXAMPLES_OF_A_DERIVATION = 6


def _keep_in_the_dispatcher(namespaces: Sequence[str]) -> None:
    target = "torch._ops:OpOverload._can_enable_pyobj_dispatch"

    @diversions.divert(diversions.When.ALWAYS, target, only_if=RELEASE >= (2, 14))
    def may_take_shortcut(original: diversions.Function, op: Any) -> bool:
        return op.namespace not in namespaces and original(op)

    diversions.install()
    for op in map(overload_named, operators_of(namespaces)):
        if hasattr(op, "_enable_pyobj_dispatch"):
            op._enable_pyobj_dispatch(False)


def start(namespaces: Sequence[str], subject: subjects.Subject) -> None:
    collected_calls.cache_clear()
    _keep_in_the_dispatcher(namespaces)
    # Not torch.cuda's wrapper, whose frame torch.compile would try to compile.
    is_capturing = getattr(torch._C, "_cuda_isCurrentStreamCapturing", bool)
    _engine.start_collecting(list(namespaces), subjects.side_of(subject), is_capturing)


@functools.cache
def collected_calls() -> dict[str, _engine.Collected]:
    """The first call ends what `start` began."""
    return _engine.stop_collecting()


def operators_of(namespaces: Sequence[str]) -> list[str]:
    names = torch._C._dispatch_get_all_op_names()
    return sorted(
        name
        for name in names
        if name.partition("::")[0] in namespaces and torch._C._dispatch_has_kernel(name)
    )


def _distance(a: _engine.Sample, b: _engine.Sample) -> int:
    return sum(x != y for x, y in zip(a.traits, b.traits, strict=False))


def _most_distinct_first(samples: list[_engine.Sample]) -> Iterator[_engine.Sample]:
    left = sorted(samples, key=lambda sample: (sample.cost, sample.traits))
    chosen: list[_engine.Sample] = []
    while left:
        best = max(left, key=lambda a: min((_distance(a, b) for b in chosen), default=0))
        left.remove(best)
        chosen.append(best)
        yield best


def _audit_sample(op: str, sample: _engine.Sample, options: dict[str, Any]) -> _engine.Report:
    overload = overload_named(op)
    args, kwargs = call_of(op, sample.arguments())
    pins: dict[str, Any] = {
        key: _engine.pins_for(op, options.get(key, [])) for key in ("pin", "pin_values")
    }
    return audit(overload, args, kwargs, **(options | pins))


def audit_operator(
    op: str, collected: _engine.Collected, examples: int, options: dict[str, Any]
) -> list[_engine.Report]:
    reports = []
    if collected.trouble:
        reports.append(_engine.skipped_audit(op, f"a call was not kept: {collected.trouble}"))
    for sample in collected.failing:
        # For a reproducer. If that fails, the finding of the call itself stands.
        with contextlib.suppress(ValueError, RuntimeError):
            reports.append(_audit_sample(op, sample, options | {"vary": False, "contracts": False}))
    for sample in _most_distinct_first(collected.samples):
        try:
            reports.append(_audit_sample(op, sample, options))
        except ValueError as error:
            # It may have needed autocast, or some state that the test had set up.
            reports.append(_engine.skipped_audit(op, f"a call fails outside its test: {error}"))
            continue
        except RuntimeError as error:
            reports.append(_engine.failed_audit(op, str(error)))
        if (examples := examples - 1) == 0:
            break
        if any(
            finding.field in _FATAL
            for finding in reports[-1].findings
            if finding.severity == "error"
        ):
            reports.append(_engine.skipped_audit(op, "no other call is varied, since one is fatal"))
            break
    return [*reports, collected.calls(op)]


def derive_from(op: str, collected: _engine.Collected, seconds: float) -> _engine.Derivation:
    samples = _most_distinct_first(collected.samples)
    examples = [s.arguments() for s in itertools.islice(samples, _MOST_EXAMPLES_OF_A_DERIVATION)]
    trouble = f"no call was kept: {collected.trouble}"
    try:
        if examples:
            return derive(overload_named(op), examples, seconds=seconds)
    except ValueError as error:
        trouble = str(error)
    return _engine.Derivation(op, f"No kernel was found, since {trouble}.\n", "", "")


def finish(
    namespaces: Sequence[str], examples: int, options: dict[str, Any]
) -> Iterator[tuple[str, list[_engine.Report]]]:
    """Each operator with the reports of its examples, which are none if it was not called."""
    calls = collected_calls()
    defined = set(operators_of(namespaces))
    for op in sorted(defined | calls.keys()):
        if op not in defined:
            yield op, [_engine.skipped_audit(op, "it is no longer defined when the tests end")]
        else:
            yield op, audit_operator(op, calls[op], examples, options) if op in calls else []


def results_of(reports: dict[str, list[_engine.Report]]) -> _engine.Results:
    return _engine.Results(
        [
            report
            for op, found in reports.items()
            for report in found or [_engine.skipped_audit(op, NOT_CALLED)]
        ]
    )
