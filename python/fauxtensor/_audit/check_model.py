"""Compares eager code with compiled or rewritten code."""

import contextlib
from collections.abc import Callable, Mapping, Sequence

import torch
from torch.nn.utils.stateless import _reparametrize_module
from torch.utils import _pytree

from fauxtensor import _engine
from fauxtensor._audit.model_outputs import Comparable, Outputs

Model = Callable[..., object]
Tensors = list[torch.Tensor]
State = dict[str, torch.Tensor]


def _module_of(model: Model) -> torch.nn.Module | None:
    model = getattr(model, "_orig_mod", model)
    return model if isinstance(model, torch.nn.Module) else None


def _state_of(module: torch.nn.Module | None) -> State:
    return {} if module is None else dict([*module.named_parameters(), *module.named_buffers()])


def _are_alike(a: torch.Tensor, b: torch.Tensor | None) -> bool:
    if a is b or b is None:
        return a is b
    return (a.dtype, a.device, a.stride()) == (b.dtype, b.device, b.stride()) and torch.equal(a, b)


def _counterparts(first: State, second: State) -> dict[str, str]:
    """For each name in `first`, that of its tensor in `second`. A wrapper may have changed it."""
    counterparts = {
        name: name for name, each in first.items() if _are_alike(each, second.get(name))
    }
    ours = [name for name in first if name not in second]
    theirs = [name for name in second if name not in first]
    alike = {a: [b for b in theirs if _are_alike(first[a], second[b])] for a in ours}
    for name, others in alike.items():
        named = [b for b in others if b.endswith("." + name) or name.endswith("." + b)]
        # Equal values, such as two biases of zeros, do not tell which is which.
        is_alone = sum(found == others for found in alike.values()) == 1
        if len(named) == 1 or (len(others) == 1 and is_alone):
            counterparts[name] = (named or others)[0]
    return counterparts


class _Inputs:
    """The arguments' tensors and the modules' state, as one list.

    State that both modules have with the same values has one place in it, and is compared.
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
        self._states = first, second = [_state_of(module) for module in modules]
        counterparts = _counterparts(first, second)
        places = {}
        for name, other in counterparts.items():
            needs_gradient = first[name].requires_grad or second[other].requires_grad
            places[name] = self._add(name, first[name].detach().requires_grad_(needs_gradient))
        self._shared = [places, {counterparts[name]: place for name, place in places.items()}]
        self._own = [
            {n: self._add(n, t.detach()) for n, t in state.items() if n not in shared}
            for state, shared in zip(self._states, self._shared, strict=True)
        ]
        self._modules = modules
        alone = [name for name in self._own[0] if first[name].requires_grad and second]
        self.unchecked = [f"the gradient of {name}, which the candidate lacks" for name in alone]
        self._outputs = Outputs(self.unchecked)

    def _add(self, name: str, tensor: torch.Tensor) -> int:
        self.names.append(name)
        self.tensors.append(tensor)
        return len(self.tensors) - 1

    def bind(self, model: Model, side: int) -> Callable[[Tensors], list[Comparable]]:
        # A function may call the other side's module.
        owner = side if self._modules[side] is not None else 1 - side
        module, shared, original = self._modules[owner], self._shared[owner], self._states[owner]

        def run(tensors: Tensors) -> list[Comparable]:
            copies = iter(tensors)
            leaves = [next(copies) if isinstance(x, torch.Tensor) else x for x in self._leaves]
            args, kwargs = _pytree.tree_unflatten(leaves, self._structure)
            fixed = {name for name in shared if not original[name].requires_grad}
            state = {name: tensors[place] for name, place in shared.items()}
            state |= {name: state[name].detach().clone() for name in fixed}
            state |= {name: tensors[place].clone() for name, place in self._own[owner].items()}
            with contextlib.ExitStack() as stack:
                if module is not None:
                    stack.enter_context(_reparametrize_module(module, state, tie_weights=True))
                results = self._outputs.of(model(*args, **kwargs), is_reference=side == 0)
            # A buffer's last value counts, whether it was written to or assigned.
            for name in filter(fixed.__contains__, shared):
                given, last = tensors[shared[name]], state[name]
                if last is None or (last.shape, last.dtype) != (given.shape, given.dtype):
                    results.append("None" if last is None else last.detach())
                elif not torch.equal(given, last):
                    given.detach().copy_(last.detach())
            return results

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
        flat.unchecked,
    )
