"""Keeps real tensors and modules whole where Python would change them without the dispatcher."""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch
from torch.nn.modules import module as module_hooks

from fauxtensor import _engine
from fauxtensor._core.diversions import Function, When, divert, while_modes_are_open
from fauxtensor._core.scopes import in_a_mode, scopes


def _has_real_data(value: object) -> bool:
    return isinstance(value, torch.Tensor) and _engine.is_plain_real(value) and not value.is_meta


def _as_input(value: object) -> Any:
    return _engine.as_input(value) if isinstance(value, torch.Tensor) else value


def _as_inputs(value: object) -> Any:
    return tuple(map(_as_input, value)) if isinstance(value, tuple) else value


@divert(When.IN_FAKE_MODE | When.UNLESS_ALL_FAKE, "torch:Tensor.grad")
def _gradient(attribute: Any, tensor: torch.Tensor, *value: object) -> object:
    """Inside the mode, a real tensor shows its twin's gradient, so that optimizers find it."""
    tensor = _engine.as_input(tensor)
    if not value:
        return attribute.__get__(tensor)
    if _has_real_data(tensor) and _engine.is_fake_object(value[0]):
        raise RuntimeError(f"the real {_engine.describe(tensor)} cannot have a fake gradient")
    return attribute.__set__(tensor, _as_input(value[0]))


@divert(When.IN_FAKE_MODE, "torch._C:_FunctionBase.apply")
def _apply_function(original: Function, /, *args: object, **kwargs: object) -> object:
    return original(*(_as_inputs(args) if _engine.allows_real_inputs() else args), **kwargs)


@divert(
    When.IN_FAKE_MODE | When.FAKE_ARGUMENT,
    "torch._C:_ImperativeEngine.run_backward",
)
def _run_backward(original: Function, engine: object, /, *args: Any, **kwargs: Any) -> object:
    roots = args[0] if args else kwargs.get("tensors", ())
    if not _engine.in_engines_mode():
        _engine.check_backward_is_fake([root for root in roots if isinstance(root, torch.Tensor)])
    named = {name: _as_inputs(value) for name, value in kwargs.items()}
    args = tuple(map(_as_inputs, args))
    # Autograd has no thread for a GPU that does not exist.
    with in_a_mode(allow_real_inputs=True), torch.autograd.set_multithreading_enabled(False):
        return original(engine, *args, **named)


@divert(When.FAKE_ARGUMENT, "torch:_has_compatible_shallow_copy_type")
def _can_take_data(original: Function, tensor: torch.Tensor, other: torch.Tensor) -> object:
    """A module then makes a new parameter, and leaves the real one alone."""
    return not _has_real_data(tensor) and original(tensor, other)


@divert(When.FAKE_ARGUMENT, "torch.utils:swap_tensors")
def _swap(original: Function, t1: torch.Tensor, t2: torch.Tensor) -> None:
    for tensor in filter(_has_real_data, (t1, t2)):
        raise RuntimeError(f"swap_tensors would make the real {_engine.describe(tensor)} fake")
    original(t1, t2)


@divert(
    When.IN_FAKE_MODE,
    "torch:Tensor.apply_",
    "torch:Tensor.map_",
    "torch:Tensor.map2_",
)
def _write_directly(original: Function, tensor: torch.Tensor, /, *args: object) -> object:
    if _has_real_data(tensor):
        raise RuntimeError(f"a fake mode cannot write to the real {_engine.describe(tensor)}")
    return original(tensor, *args)


def _put_back_at_end(members: dict[str, Any], name: str) -> None:
    if _engine.allows_real_inputs() and scopes.stack and _has_real_data(members.get(name)):
        scopes.stack[-1].at_end.callback(members.__setitem__, name, members[name])


@divert(When.IN_FAKE_MODE, "torch.nn:Module._apply")
def _convert_module(original: Function, module: torch.nn.Module, *args: Any, **kwargs: Any) -> Any:
    """A real module holds twins from its `to` until the mode ends."""
    if _engine.allows_real_inputs():
        for name in module._buffers:
            _put_back_at_end(module._buffers, name)
        for name, parameter in module._parameters.items():
            if parameter is not None and _has_real_data(parameter):
                _put_back_at_end(module._parameters, name)
                twin: Any = _engine.as_input(parameter)
                twin.__class__ = type(parameter)
                vars(twin).update(vars(parameter))
                module._parameters[name] = twin
    return original(module, *args, **kwargs)


@while_modes_are_open
@contextlib.contextmanager
def _watch_assignments() -> Iterator[None]:
    with (
        module_hooks.register_module_parameter_registration_hook(
            lambda module, name, _: _put_back_at_end(module._parameters, name)
        ),
        module_hooks.register_module_buffer_registration_hook(
            lambda module, name, _: _put_back_at_end(module._buffers, name)
        ),
    ):
        yield
