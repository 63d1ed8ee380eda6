"""Answers the calls of PyTorch's FakeTensorMode with Faux's rules, or leaves them to it."""

import collections
import functools
from typing import Any

import torch
from torch._subclasses import fake_tensor
from torch.utils import _pytree

from fauxtensor import _engine
from fauxtensor._compilers import unbacked
from fauxtensor._core.operators import Overload
from fauxtensor._engine import Refusal
from fauxtensor._torch_release import RELEASE

Mode = fake_tensor.FakeTensorMode
Arguments = tuple[Any, ...]
Keywords = dict[str, Any]

# They read a field of a tensor, or make a tensor of a literal, and so need no rule.
_NEED_NO_RULE = frozenset(
    {*fake_tensor._DISPATCH_META_HANDLERS, *fake_tensor._DISPATCH_HANDLE_DIRECTLY, *Mode.lift_fns}
)


def _make_sample(mode: Mode, device: torch.device) -> dict[str, object]:
    with torch._C._DisableTorchDispatch(), torch._C.DisableTorchFunction():
        sample = fake_tensor.FakeTensor(mode, torch.empty(0, device="meta"), device)
    return vars(sample) | {"fake_mode": None}


def _name_of(op: object) -> str | None:
    if type(op) is not Overload or op in _NEED_NO_RULE:
        return None
    return op.name() if torch._C._dispatch_has_kernel(op.name()) else None


def _find_gpu(cuda: _engine.DeviceProfile | str | None) -> _engine.DeviceProfile:
    if cuda is not None:
        return _engine.DeviceProfile.named(cuda) if isinstance(cuda, str) else cuda
    if _engine.in_fake_mode() or not torch.cuda.is_available():
        return _engine.device_profile()
    return _engine.DeviceProfile.from_device(torch.cuda.current_device())


class Router:
    """`answered` counts the calls that Faux answered, and `fallbacks` the others."""

    def __init__(self, cuda: _engine.DeviceProfile | str | None) -> None:
        self.cuda = cuda = None if cuda is None else _find_gpu(cuda)
        self._calls = _engine.PyTorchCalls(
            fake_tensor.FakeTensor, _make_sample, _name_of, functools.partial(_find_gpu, cuda)
        )
        self.copy = self._calls.copy
        self._original = getattr(Mode.dispatch, "without_faux", Mode.dispatch)
        self.answered = 0
        # By operator and reason.
        self.fallbacks: collections.Counter[tuple[str, str]] = collections.Counter()

    def ask(self, mode: Mode, op: Any, args: Arguments, kwargs: Keywords) -> Any:
        """The results, or a Refusal."""
        env = mode.shape_env
        if env is None:
            return self._calls.answer(mode, op, args, kwargs)
        if (answer := unbacked.ANSWERS.get(op)) is not None and args:
            result = answer(self._calls, mode, *args, **kwargs)
            if result is not None:
                return result
        pending = len(env.pending_fresh_unbacked_symbols)
        result = self._calls.answer(mode, op, args, kwargs)
        if type(result) is Refusal:
            del env.pending_fresh_unbacked_symbols[pending:]
        return result

    def ask_with_any_tensors(self, mode: Mode, op: Any, args: Arguments, kwargs: Keywords) -> Any:
        result = self.ask(mode, op, args, kwargs)
        if type(result) is Refusal and result.other_tensor:
            fakes = _all_fake(mode, op, args, kwargs)
            return result if fakes is None else self.ask(mode, op, *fakes)
        return result

    def dispatch(self, mode: Mode, op: Any, types: Any, args: Arguments, kwargs: Keywords) -> Any:
        """It takes the place of FakeTensorMode.dispatch."""
        if op in _NEED_NO_RULE:
            return self._original(mode, op, types, args, kwargs)
        if mode.propagate_real_tensors:
            result = Refusal("the mode also computes real tensors")
        elif mode.in_kernel_invocation:
            result = Refusal("a meta kernel of PyTorch calls it")
        else:
            result = self.ask_with_any_tensors(mode, op, args, kwargs)
        if type(result) is not Refusal:
            return self._count(result)
        theirs = self.leave_to_pytorch(mode, op, types, args, kwargs)
        if result.specializes and _may_repeat(op):
            # If PyTorch has fixed the symbol as well, Faux's answer costs nothing more.
            ours = self.ask_with_any_tensors(mode, op, args, kwargs)
            if type(ours) is not Refusal:
                return self._count(ours)
        if not result.constants and theirs is not NotImplemented and _has_tensors(op):
            self.fallbacks[op.name(), result.reason] += 1
        return theirs

    def _count(self, result: Any) -> Any:
        self.answered += 1
        if (
            torch.compiler.is_exporting()
            and torch._export.config.detect_non_strict_fake_tensor_leaks
        ):
            tracker: Any = fake_tensor.fake_tensor_tls.non_strict_export_fake_tensor_tracker
            fakes = [*filter(fake_tensor.is_fake, _pytree.tree_leaves(result))]
            tracker.update([(each, None) for each in fakes] if RELEASE >= (2, 16) else fakes)
        return result

    def leave_to_pytorch(
        self, mode: Mode, op: Any, types: Any, args: Arguments, kwargs: Keywords
    ) -> Any:
        """Its answer may rest on Faux's for the calls that it makes, so it is not cached."""
        was_enabled, mode.cache_enabled = mode.cache_enabled, False
        try:
            return self._original(mode, op, types, args, kwargs)
        finally:
            mode.cache_enabled = was_enabled


@functools.lru_cache(1024)
def _has_tensors(op: Any) -> bool:
    if isinstance(op, torch._ops.HigherOrderOperator):
        return False
    return any("Tensor" in str(each.type) for each in (*op._schema.arguments, *op._schema.returns))


def _may_repeat(op: Overload) -> bool:
    return not op._schema.is_mutable and torch.Tag.dynamic_output_shape not in op.tags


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
