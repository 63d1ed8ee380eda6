"""Checks an operator on many variations of one example."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import torch

from fauxtensor import _engine
from fauxtensor._audit import worker
from fauxtensor._audit.task import AuditTask, Isolation, Laxness, Options
from fauxtensor._core import subjects
from fauxtensor._core.operators import Operator, overloads_of


def name_of(op: Operator, args: tuple[object, ...], kwargs: dict[str, object]) -> str:
    overloads = overloads_of(op)
    if not overloads:
        raise ValueError(f"{op} has no kernel")
    if len(overloads) == 1:
        return str(overloads[0].name())
    base = overloads[0]._schema.name
    return f"{base}.{torch._C._jit_resolve_packet(base, *args, **kwargs)}"


def _names(names: str | Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def audit(
    op: Operator | type[torch.autograd.Function],
    args: Sequence[object] | torch.Tensor,
    kwargs: Mapping[str, object] | None = None,
    *,
    subject: subjects.Subject = "faux",
    seed: int = 0,
    vary: bool = True,
    contracts: bool = True,
    claimed_dtypes: Iterable[torch.dtype] = (),
    gradients: bool = True,
    reference: Callable[..., object] | None = None,
    pin: str | Iterable[str] = (),
    pin_values: str | Iterable[str] = (),
    accepts_invalid: Laxness = "finding",
    isolation: Isolation = "auto",
    timeout: float = 60,
    show_output: bool = False,
    strict: bool = False,
) -> _engine.Report:
    """Checks `op`'s fake kernel against the real one, and the real one against its contracts.

    `subject` is "faux" (what FakeMode gives), "symbolic" (the same on symbolic sizes), "meta"
    (the operator's own fake or Meta kernel) or "torch" (PyTorch's FakeTensorMode). Without
    `vary`, only the example runs. Without `contracts`, only the fake kernel is checked. If
    `claimed_dtypes` are given, just those must work. The example and the random streams stay as
    they are.

    Gradients are checked against finite differences, or values and gradients against a `reference`
    that takes the operator's arguments. The arguments named in `pin` are not varied, and those in
    `pin_values` keep their values and sizes. `accepts_invalid` says what to make of a fake kernel
    that accepts what the real one rejects.

    A finding is an error if it would hurt a plausible program, and else a warning. The report is
    `ok` without errors, and `strict` makes each warning one.

    The kernels run in another process, so a crash is a finding, and so is a call of over `timeout`
    seconds. With `isolation="spawn"` that is never a fork, and with "none" there is none.
    `show_output` passes what they print to standard error.
    """
    given = (args,) if isinstance(args, torch.Tensor) else tuple(args)
    named = dict(kwargs or {})
    if isinstance(op, type) and issubclass(op, torch.autograd.Function):
        if named:
            raise TypeError(f"{op.__name__}.apply takes no keyword arguments, such as {[*named]}")
        target: str | type[torch.autograd.Function] = op
    else:
        target = name_of(op, given, named)
    options = Options(
        subject=subject,
        seed=seed % 2**64,
        vary=vary,
        contracts=contracts,
        claimed_dtypes=list(claimed_dtypes),
        gradients=gradients,
        reference=reference,
        pin=_names(pin),
        pin_values=_names(pin_values),
        accepts_invalid=accepts_invalid,
        isolation=isolation,
        timeout=timeout,
        show_output=show_output,
        strict=strict,
    )
    task = AuditTask(target, given, named, options)
    if worker.is_loading_script():
        return worker.meet_audit_in_script()
    with task.prepared() as prepared:
        return prepared.run(lambda journal: worker.hand_over(task, journal))
