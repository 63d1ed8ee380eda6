"""Answers the calls of PyTorch's FakeTensorMode with Faux's rules, or leaves them to it."""

import collections
import functools
from typing import Any

import torch
from torch._subclasses import fake_tensor
from torch.utils import _pytree

from fauxtensor import _engine
from fauxtensor._core.operators import Overload
from fauxtensor._engine import Refusal

Mode = fake_tensor.FakeTensorMode
Arguments = tuple[Any, ...]
Keywords = dict[str, Any]

# They read a field of a tensor, or make a tensor of a literal, and so need no rule.
_NEED_NO_RULE = frozenset(
    {*fake_tensor._DISPATCH_META_HANDLERS, *fake_tensor._DISPATCH_HANDLE_DIRECTLY, *Mode.lift_fns}
)
# On unbacked sizes PyTorch gives their results new symbols, which its tracers expect to find.
_MAY_BIND_SYMBOLS = frozenset({"slice", "select", "narrow", "slice_copy", "select_copy"})


def _make_sample(mode: Mode, device: torch.device) -> dict[str, object]:
    with torch._C._DisableTorchDispatch(), torch._C.DisableTorchFunction():
        sample = fake_tensor.FakeTensor(mode, torch.empty(0, device="meta"), device)
    return vars(sample) | {"fake_mode": None}


def _name_of(op: object) -> str | None:
    if type(op) is not Overload or op in _NEED_NO_RULE:
        return None
    return op.name() if torch._C._dispatch_has_kernel(op.name()) else None


def _is_unbacked(value: object) -> bool:
    if isinstance(value, torch.Tensor):
        return value._has_symbolic_sizes_strides and any(map(_is_unbacked, value.shape))
    return isinstance(value, torch.SymInt) and not value.node.has_hint()


def _may_bind_symbols(mode: Mode, op: Overload, args: Arguments) -> bool:
    env = mode.shape_env
    return (
        env is not None
        and getattr(op, "_opname", None) in _MAY_BIND_SYMBOLS
        and any(map(_is_unbacked, args))
    )


def _find_gpu(cuda: _engine.DeviceProfile | str | None) -> _engine.DeviceProfile:
    if cuda is not None:
        return _engine.DeviceProfile.named(cuda) if isinstance(cuda, str) else cuda
    if _engine.in_fake_mode() or not torch.cuda.is_available():
        return _engine.device_profile()
    return _engine.DeviceProfile.from_device(torch.cuda.current_device())


class Router:
    """`answered` and `fallbacks` count the calls that Faux did and did not answer."""

    def __init__(self, cuda: _engine.DeviceProfile | str | None) -> None:
        if cuda is not None:
            cuda = _find_gpu(cuda)
        calls = _engine.PyTorchCalls(
            fake_tensor.FakeTensor, _make_sample, _name_of, functools.partial(_find_gpu, cuda)
        )
        self._answer = calls.answer
        self.copy = calls.copy
        self._original = getattr(Mode.dispatch, "without_faux", Mode.dispatch)
        self.answered = 0
        self.fallbacks: collections.Counter[str] = collections.Counter()

    def ask(self, mode: Mode, op: Any, args: Arguments, kwargs: Keywords) -> Any:
        """The results, or a Refusal."""
        if _may_bind_symbols(mode, op, args):
            return Refusal.unsupported
        return self._answer(mode, op, args, kwargs)

    def dispatch(self, mode: Mode, op: Any, types: Any, args: Arguments, kwargs: Keywords) -> Any:
        """It takes the place of FakeTensorMode.dispatch."""
        if op in _NEED_NO_RULE:
            return self._original(mode, op, types, args, kwargs)
        if mode.propagate_real_tensors or mode.in_kernel_invocation:
            result = Refusal.unsupported
        else:
            result = self.ask(mode, op, args, kwargs)
        if _is(result, Refusal.other_tensor) and (fakes := _all_fake(mode, op, args, kwargs)):
            args, kwargs = fakes
            result = self.ask(mode, op, args, kwargs)
        if type(result) is not Refusal:
            self.answered += 1
            return result
        theirs = self.leave_to_pytorch(mode, op, types, args, kwargs)
        if result == Refusal.specializes and not op._schema.is_mutable:
            # If PyTorch has fixed the symbol as well, Faux's answer costs nothing more.
            ours = self.ask(mode, op, args, kwargs)
            if type(ours) is not Refusal:
                self.answered += 1
                return ours
        if result != Refusal.constants and theirs is not NotImplemented:
            self.fallbacks[op.name()] += 1
        return theirs

    def leave_to_pytorch(
        self, mode: Mode, op: Any, types: Any, args: Arguments, kwargs: Keywords
    ) -> Any:
        """Its answer may rest on Faux's for the calls that it makes, so it is not cached."""
        was_enabled, mode.cache_enabled = mode.cache_enabled, False
        try:
            return self._original(mode, op, types, args, kwargs)
        finally:
            mode.cache_enabled = was_enabled


def _is(result: object, refusal: Refusal) -> bool:
    return type(result) is Refusal and result == refusal


def _all_fake(
    mode: Mode, op: Overload, args: Arguments, kwargs: Keywords
) -> tuple[Arguments, Keywords] | None:
    """The arguments with real tensors converted, where the mode itself would do that."""
    flat, structure = _pytree.tree_flatten((args, kwargs))
    computes_really = fake_tensor.should_allow_numbers_as_tensors(op) and not any(
        map(mode.is_our_fake, flat)
    )
    if computes_really or fake_tensor._check_for_subclass(flat):
        return None
    flat, _ = mode.validate_and_convert_non_fake_tensors(
        op, mode.fake_tensor_converter, flat, structure
    )
    args, kwargs = _pytree.tree_unflatten(flat, structure)
    return args, kwargs
