"""Rules written in Python: the user's own, and torch.library's fake kernels."""

from collections.abc import Callable
from typing import NoReturn, Self

import torch
from torch._library import custom_ops, fake_impl, simple_registry, utils

from fauxtensor import _engine
from fauxtensor._core.custom_costs import with_costs
from fauxtensor._core.errors import UnsupportedOperatorError

Kernel = Callable[..., object]

_registered: dict[int, _engine.Registration] = {}


class RuleRegistration:
    """Holds until `remove` is called, or until its `with` block ends."""

    def __init__(self, registration: _engine.Registration) -> None:
        self._key = max(_registered, default=0) + 1
        _registered[self._key] = registration

    def remove(self) -> None:
        _registered.pop(self._key, None)
        self._key = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()


def register_rule(op: str | torch._ops.OpOverload, rule: Kernel) -> RuleRegistration:
    """Makes `rule` answer for `op` on fake tensors, before any other rule or kernel.

    It receives the operator's arguments. By calling the operator, it reaches the next rule.
    """
    if not isinstance(op, str | torch._ops.OpOverload) or not callable(rule):
        raise TypeError(
            "register_rule takes a name or an overload, such as torch.ops.aten.add.Tensor, "
            f"and a function; not {op!r} and {rule!r}"
        )
    name = op if isinstance(op, str) else op.name()
    return RuleRegistration(_engine.register_rule(name, rule))


class _Context:
    """What torch.library.get_ctx() gives a fake kernel."""

    def new_dynamic_size(
        self, *, min: int | None = 0, max: int | None = None
    ) -> int | torch.SymInt:
        return _engine.new_dynamic_size(0 if min is None else min, max)

    create_unbacked_symint = new_dynamic_size


def _refuse(*_args: object, **_kwargs: object) -> NoReturn:
    raise UnsupportedOperatorError(
        "the operator has no fake kernel; add one with register_fake, or have fauxtensor.derive "
        "write it"
    )


def _find_fake_kernel(name: str) -> Kernel | None:
    kernel = simple_registry.singleton.find(name).fake_impl.kernel
    if kernel is None:
        return None
    definition = custom_ops.OPDEFS.get(name)
    if (
        definition is not None
        and definition._abstract_fn is None
        and not utils.can_generate_trivial_fake_impl(definition._opoverload)
    ):
        return _refuse

    def run(*args: object, **kwargs: object) -> object:
        with fake_impl.set_ctx_getter(_Context):
            return kernel(*args, **kwargs)

    return run


def has_stub(name: str) -> bool:
    return _find_fake_kernel(name) is _refuse


def lacks_fake_kernel(name: str) -> bool:
    return _find_fake_kernel(name) in (None, _refuse) and _engine.lacks_fake_kernel(name)


_engine.set_fake_kernel_finder(lambda name: with_costs(name, _find_fake_kernel(name)))
