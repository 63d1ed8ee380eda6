"""Answers composite operators whose parts would fix a size, such as the steps of an LSTM.

PyTorch's exporter keeps such a call as one node, and runs its parts only to learn the results.
"""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensor
from torch.utils import _pytree

from fauxtensor import _engine
from fauxtensor._core.operators import Overload

_Ask = Callable[[Any, Overload, tuple[Any, ...], dict[str, Any]], Any]
_KEYS = (torch._C.DispatchKey.CompositeImplicitAutograd, torch._C.DispatchKey.Autograd)


class _Whole(torch.autograd.Function):
    """Its results require gradients. Only `run_decompositions` needs to know how they flow."""

    @staticmethod
    def forward(ctx: Any, op: Overload, results: list[Any], *_inputs: Any) -> Any:
        ctx.op = op
        return tuple(results)

    @staticmethod
    def backward(ctx: Any, *_gradients: Any) -> Any:
        raise RuntimeError(f"patch_pytorch cannot export the backward pass of {ctx.op}")


def _parts_are_watched() -> bool:
    modes = torch.utils._python_dispatch._get_current_dispatch_mode_stack()
    return any(not isinstance(mode, torch._subclasses.FakeTensorMode) for mode in modes)


def _parts_would_do(op: Overload, tensors: list[torch.Tensor], needs_gradients: bool) -> bool:
    sizes: list[Any] = [
        size for each in tensors for size in each.shape if isinstance(size, torch.SymInt)
    ]
    if op is not torch.ops.aten.scaled_dot_product_attention.default:
        return not sizes
    # Its parts only branch on sizes. On a GPU, gradients also help to choose its back end.
    return all(size.node.has_hint() for size in sizes) or (needs_gradients and tensors[0].is_cuda)


def _kernel(ask: _Ask, op: Overload, parts: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    tensors = [each for each in _pytree.tree_leaves((args, kwargs)) if torch.is_tensor(each)]
    needs_gradients = torch.is_grad_enabled() and any(each.requires_grad for each in tensors)
    if (
        not all(type(each) in (FakeTensor, torch.nn.Parameter, torch.Tensor) for each in tensors)
        or not any(type(each) is FakeTensor for each in tensors)
        or _parts_would_do(op, tensors, needs_gradients)
        or (needs_gradients and not torch.compiler.is_exporting())
        or _parts_are_watched()
    ):
        return parts(*args, **kwargs)
    mode = next(each.fake_mode for each in tensors if type(each) is FakeTensor)
    answer = ask(mode, op, args, kwargs)
    if type(answer) is _engine.Refusal:
        return parts(*args, **kwargs)
    if not needs_gradients:
        return answer
    results, structure = _pytree.tree_flatten(answer)
    linked = _Whole.apply(op, results, *tensors)  # type: ignore[no-untyped-call]
    return _pytree.tree_unflatten(linked, structure)


@contextlib.contextmanager
def answered_by(ask: _Ask) -> Iterator[None]:
    # It registers PyTorch's own parts of the recurrent layers.
    import torch._decomp

    with contextlib.ExitStack() as stack:
        for name in _engine.composites_kept_whole():
            packet, _, overload = name.removeprefix("aten::").partition(".")
            op = getattr(getattr(torch.ops.aten, packet), overload or "default")
            stack.callback(op._dispatch_cache.clear)
            stack.callback(setattr, op, "py_kernels", op.py_kernels)
            kernels = {key: op.py_kernels[key] for key in _KEYS if key in op.py_kernels}
            kernels.setdefault(_KEYS[0], functools.partial(op._op_dk, _KEYS[0]))
            op.py_kernels = op.py_kernels | {
                key: functools.partial(_kernel, ask, op, parts) for key, parts in kernels.items()
            }
            op._dispatch_cache.clear()
        yield
