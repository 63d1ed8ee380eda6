"""Compares eager code with compiled or rewritten code."""

import contextlib
from collections.abc import Callable, Mapping, Sequence

import torch
from torch.nn.utils.stateless import _reparametrize_module
from torch.utils import _pytree

from fauxtensor import _engine

Model = Callable[..., object]
Tensors = list[torch.Tensor]


def _module_of(model: Model) -> torch.nn.Module | None:
    model = getattr(model, "_orig_mod", model)
    return model if isinstance(model, torch.nn.Module) else None


def _state_of(module: torch.nn.Module | None) -> dict[str, torch.Tensor]:
    return {} if module is None else dict([*module.named_parameters(), *module.named_buffers()])


def _are_alike(a: torch.Tensor, b: torch.Tensor | None) -> bool:
    if a is b or b is None:
        return a is b
    return (a.dtype, a.device, a.stride()) == (b.dtype, b.device, b.stride()) and torch.equal(a, b)


def _comparable(leaf: object) -> torch.Tensor | str:
    if isinstance(leaf, float):
        return torch.tensor(leaf, dtype=torch.float32, device="cpu")
    if isinstance(leaf, torch.Tensor):
        return leaf
    return repr(leaf) if isinstance(leaf, int | str | None) else f"a {type(leaf).__name__}"


class _Inputs:
    """The arguments' tensors and the modules' state, as one list.

    State that both modules have, by name and value, has one place in it, and is compared.
    """

    def __init__(self, arguments: object, modules: list[torch.nn.Module | None]) -> None:
        self.tensors: Tensors = []
        self.names: list[str] = []
        paths, self._structure = _pytree.tree_flatten_with_path(arguments)
        self._leaves = [leaf for _, leaf in paths]
        for (_, head, *rest), leaf in paths:
            if isinstance(leaf, torch.Tensor):
                name = getattr(head, "key", getattr(head, "idx", ""))
                self._add(f"{name}{_pytree.keystr(tuple(rest))}", leaf)
        first, second = (_state_of(module) for module in modules)
        self._shared = {
            name: self._add(name, tensor)
            for name, tensor in first.items()
            if _are_alike(tensor, second.get(name))
        }
        self._own = [
            {n: self._add(n, t.detach()) for n, t in state.items() if n not in self._shared}
            for state in (first, second)
        ]
        self._modules = modules

    def _add(self, name: str, tensor: torch.Tensor) -> int:
        self.names.append(name)
        self.tensors.append(tensor)
        return len(self.tensors) - 1

    def bind(self, model: Model, side: int) -> Callable[[Tensors], list[torch.Tensor | str]]:
        # A function may call the other side's module.
        side = side if self._modules[side] is not None else 1 - side
        module, own = self._modules[side], self._own[side]

        def run(tensors: Tensors) -> list[torch.Tensor | str]:
            copies = iter(tensors)
            leaves = [next(copies) if isinstance(x, torch.Tensor) else x for x in self._leaves]
            args, kwargs = _pytree.tree_unflatten(leaves, self._structure)
            state = {name: tensors[place] for name, place in self._shared.items()}
            state |= {name: tensors[place].clone() for name, place in own.items()}
            with contextlib.ExitStack() as stack:
                if module is not None:
                    stack.enter_context(_reparametrize_module(module, state, tie_weights=True))
                return [_comparable(leaf) for leaf in _pytree.tree_leaves(model(*args, **kwargs))]

        return run


def check_model(
    reference: Model,
    candidate: Model,
    inputs: Sequence[object] | torch.Tensor,
    kwargs: Mapping[str, object] | None = None,
    *,
    check_strides: bool = True,
    check_aliasing: bool = True,
    check_gradients: bool = True,
    tolerance: tuple[float, float] | None = None,
    low_precision: torch.dtype | None = None,
) -> _engine.Report:
    """Compares values, metadata, the inputs afterwards, and gradients.

    Each model runs on its own copies of the inputs, and of its parameters and buffers if it is
    a module. `tolerance` is (rtol, atol). With `low_precision`, it also compares in that dtype.
    """
    args = (inputs,) if isinstance(inputs, torch.Tensor) else tuple(inputs)
    flat = _Inputs((args, dict(kwargs or {})), [_module_of(reference), _module_of(candidate)])
    return _engine.check_model(
        flat.bind(reference, 0),
        flat.bind(candidate, 1),
        flat.tensors,
        flat.names,
        tolerance,
        low_precision,
        check_strides,
        check_aliasing,
        check_gradients,
    )
