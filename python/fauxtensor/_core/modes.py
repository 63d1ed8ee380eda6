"""FakeMode and CrossRefMode as context managers."""

import abc
import os
from collections.abc import Callable
from typing import Generic, Literal, Self, TypeVar

import torch

from fauxtensor import _engine
from fauxtensor._core import diversions, pytorch_fakes, subjects
from fauxtensor._core.operators import overload_named
from fauxtensor._core.scopes import scopes


def is_fake(tensor: object) -> bool:
    """Whether this is a fake tensor of Faux."""
    return isinstance(tensor, torch.Tensor) and _engine.is_fake(tensor)


_HOPPER = _engine.DeviceProfile()

ChooseSize = Callable[[_engine.UnknownSize], int | None]
SizeHint = Literal["upper_bound"] | int | ChooseSize | None


def _chooser(hint: SizeHint) -> ChooseSize | None:
    if hint is None or callable(hint):
        return hint
    if hint == "upper_bound":
        return lambda size: size.max
    if type(hint) is int and hint >= 0:
        return lambda size: max(size.min, hint if size.max is None else min(hint, size.max))
    raise ValueError(f"size_hint takes 'upper_bound', a size or a function, not {hint!r}")


class FakeMode:
    """Inside it, this thread's factories make fake tensors.

    With `allow_real_inputs`, real inputs are converted where they would be an error.
    `cuda` is the GPU that fake CUDA stands for: a DeviceProfile, or a name such as "h100".
    With `symbols`, sizes and items that depend on values become unknowns of that set.
    `size_hint` chooses such sizes instead: "upper_bound", a number that is held within each size's
    bounds, or a function from an UnknownSize to a number, or to None to leave it unknown.
    """

    def __init__(
        self,
        *,
        allow_real_inputs: bool = False,
        cuda: _engine.DeviceProfile | str = _HOPPER,
        symbols: _engine.Symbols | None = None,
        size_hint: SizeHint = None,
    ) -> None:
        diversions.install()
        profile = _engine.DeviceProfile.named(cuda) if isinstance(cuda, str) else cuda
        self._state = _engine.FakeState(allow_real_inputs, profile, symbols, _chooser(size_hint))

    def __enter__(self) -> Self:
        scopes.open(self, self._state)
        return self

    def __exit__(self, *exception: object) -> None:
        scopes.close(self)

    def from_tensor(self, tensor: torch.Tensor) -> torch.Tensor:
        """The fake twin of a real tensor, with its aliasing, base, leafness and gradient."""
        if not isinstance(tensor, torch.Tensor):
            raise TypeError(f"from_tensor takes a tensor, not {type(tensor).__name__}")
        if pytorch_fakes.is_fake_of_pytorch(tensor):
            return pytorch_fakes.twin_of(self, tensor)
        twin = self._state.from_tensor(tensor)
        if type(tensor) is torch.nn.Parameter:
            twin.__class__ = torch.nn.Parameter
        return twin


IgnoreOp = Callable[[torch._ops.OpOverload], bool]


def by_name(ignore_op: IgnoreOp | None) -> Callable[[str], bool] | None:
    return None if ignore_op is None else lambda name: bool(ignore_op(overload_named(name)))


_Checker = TypeVar("_Checker", _engine.Checker, _engine.DecompositionChecker)


class CheckingMode(abc.ABC, Generic[_Checker]):
    """Each `with` block has a new checker, and so its own report."""

    _checker: _Checker | None = None

    @abc.abstractmethod
    def _new_checker(self) -> _Checker: ...

    def __enter__(self) -> Self:
        self._checker = self._new_checker()
        scopes.open(self, self._checker)
        return self

    def __exit__(self, *exception: object) -> None:
        scopes.close(self)

    @property
    def report(self) -> _engine.Report:
        """What the latest `with` block has found so far."""
        return _engine.Report() if self._checker is None else self._checker.report()


class CrossRefMode(CheckingMode[_engine.Checker]):
    """Runs each call fake and real, compares all but the data, and returns the real result.

    `ignore_op` is asked once for each operator, such as torch.ops.aten.add.Tensor.
    `exact` adds strides that do not affect addressing, storage sizes and error types.
    Unless `keep_going` is set, the first finding raises MismatchError.
    `record` keeps the real calls for `save_trace`.
    `subject` is whose answers are checked: "faux", "symbolic", "meta" or "torch".
    """

    def __init__(
        self,
        ignore_op: IgnoreOp | None = None,
        check_strides: bool = True,
        check_aliasing: bool = True,
        keep_going: bool = False,
        *,
        exact: bool = False,
        record: bool = False,
        check_storage: bool = False,
        subject: subjects.Subject = "faux",
    ) -> None:
        switches = (check_strides, check_aliasing, exact, keep_going, record, check_storage)
        self._options = _engine.CrossRefOptions(by_name(ignore_op), *switches)
        self._side = subjects.side_of(subject)

    def _new_checker(self) -> _engine.Checker:
        return _engine.Checker(self._options, self._side)

    def save_trace(self, path: str | os.PathLike[str]) -> None:
        """Writes the calls of the latest `with` block, for `faux replay`."""
        if self._checker is None:
            raise RuntimeError("there is no trace to save: the mode has not been entered")
        self._checker.save_trace(os.fspath(path))
