"""Whose answers CrossRefMode and audits set beside the real kernel's."""

import functools
import logging
from typing import Literal, get_args

import torch
from torch._library import custom_ops
from torch._subclasses import fake_tensor
from torch.utils._pytree import tree_map

from fauxtensor import _engine
from fauxtensor._core.errors import DataDependentError, UnsupportedOperatorError
from fauxtensor._core.operators import overload_named

Subject = Literal["faux", "symbolic", "meta", "torch"]


def side_of(subject: Subject) -> _engine.FakeSide:
    if subject == "torch":
        # Or each fork of an audit would import it anew.
        import torch._dynamo  # noqa: F401

        return _engine.torch_side(_TorchRunner)
    if subject not in get_args(Subject):
        raise ValueError(f"subject must be one of {get_args(Subject)}, not {subject!r}")
    return _engine.own_side(subject)


@functools.cache
def _static_mode() -> fake_tensor.FakeTensorMode:
    return fake_tensor.FakeTensorMode(allow_fallback_kernels=False)


def _symbolic_mode() -> fake_tensor.FakeTensorMode:
    # This loads SymPy, which few calls need.
    from torch.fx.experimental.symbolic_shapes import ShapeEnv

    return fake_tensor.FakeTensorMode(allow_fallback_kernels=False, shape_env=ShapeEnv())


def _data_dependent_errors() -> tuple[type[Exception], ...]:
    from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode

    return (
        DataDependentError,
        GuardOnDataDependentSymNode,
        fake_tensor.DataDependentOutputException,
        fake_tensor.DynamicOutputShapeException,
    )


def _with_stand_in_sizes(result: object) -> object:
    if isinstance(result, torch.SymInt | torch.SymFloat | torch.SymBool):
        raise DataDependentError("the result is a value")
    if not isinstance(result, torch.Tensor) or not result._has_symbolic_sizes_strides:
        return result
    sizes = [n if isinstance(n, int) else _engine.new_dynamic_size(0, None) for n in result.shape]
    return result.new_empty(sizes)


class _TorchRunner:
    """Runs one call in PyTorch's FakeTensorMode, with its cache off."""

    def __init__(self, name: str, symbolic: bool) -> None:
        self._op = overload_named(name)
        self._mode = _symbolic_mode() if symbolic else _static_mode()
        self._mode.cache_enabled = False

    def wrap(self, meta: torch.Tensor, device: torch.device) -> torch.Tensor:
        return fake_tensor.FakeTensor(self._mode, meta, device)

    def _lacks_fake_kernel(self, error: Exception) -> bool:
        if isinstance(error, fake_tensor.UnsupportedOperatorException):
            return True
        # A kernel that exists may use any words.
        definition = custom_ops.OPDEFS.get(self._op.name())
        may_lack = self._op.namespace == "aten" or (definition and not definition._abstract_fn)
        return bool(may_lack) and _engine.says_fake_kernel_is_missing(str(error))

    def __call__(self, *args: object, **kwargs: object) -> object:
        # It logs a traceback for each call that it refuses.
        log = logging.getLogger(fake_tensor.__name__)
        was_disabled, log.disabled = log.disabled, True
        try:
            with self._mode:
                return tree_map(_with_stand_in_sizes, self._op(*args, **kwargs))
        except _data_dependent_errors() as error:
            raise DataDependentError(str(error)) from None
        except Exception as error:
            if self._lacks_fake_kernel(error):
                raise UnsupportedOperatorError(str(error)) from None
            raise
        finally:
            log.disabled = was_disabled
