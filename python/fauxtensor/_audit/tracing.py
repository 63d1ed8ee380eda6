"""Runs an operator under PyTorch's own tracers, for the checks of an audit."""

import functools
from collections.abc import Callable
from typing import Any
from unittest import mock

import torch
import torch._dynamo  # Its first use would import it, in each fork.
import torch._functorch.config
import torch._inductor.config
from torch._functorch._aot_autograd import graph_compile
from torch._functorch._aot_autograd.utils import make_boxed_func
from torch._functorch.aot_autograd import aot_function
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode, ShapeEnv
from torch.utils import _pytree

from fauxtensor._core.errors import DataDependentError
from fauxtensor._core.operators import overload_named


def _as_it_is(gm: torch.fx.GraphModule, example_inputs: object) -> Any:
    return make_boxed_func(gm)


def compiled(name: str) -> Callable[..., Any]:
    """The operator after functionalization, with its backward pass traced ahead of time."""

    def run(*args: Any, **kwargs: Any) -> Any:
        leaves, structure = _pytree.tree_flatten((args, kwargs))
        tensors = {id(leaf): leaf for leaf in leaves if isinstance(leaf, torch.Tensor)}

        def call(*traced: torch.Tensor) -> Any:
            by_id = dict(zip(tensors, traced, strict=True))
            given = [by_id.get(id(leaf), leaf) for leaf in leaves]
            args, kwargs = _pytree.tree_unflatten(given, structure)
            return overload_named(name)(*args, **kwargs)

        # The check may run the backward pass twice, so that must leave its saved tensors whole.
        with mock.patch.object(graph_compile, "collect_bw_donated_buffer_idxs", return_value=[]):
            return aot_function(call, _as_it_is, dynamic=True)(*tensors.values())

    return run


def _on_symbols(
    mode: FakeTensorMode, unknown: dict[int | None, torch.SymInt], tensor: torch.Tensor
) -> torch.Tensor:
    if not unknown.keys() & tensor.shape:
        return mode.from_tensor(tensor, static_shapes=False)
    with mode:
        sizes = [unknown.get(size, size) for size in tensor.shape]
        return torch.empty(sizes, dtype=tensor.dtype, device=tensor.device)


def on_symbols(name: str, unbacked: int | None) -> Callable[..., Any]:
    """The fake kernel on symbols. The one for the size `unbacked` has no hint."""

    def run(*args: Any, **kwargs: Any) -> Any:
        env = ShapeEnv()
        symbol = env.create_unbacked_symint()
        torch._check(symbol >= 0)
        mode = FakeTensorMode(shape_env=env)
        convert = functools.partial(_on_symbols, mode, {unbacked: symbol})
        args, kwargs = _pytree.tree_map_only(torch.Tensor, convert, (args, kwargs))
        try:
            with mode:
                return overload_named(name)(*args, **kwargs)
        except GuardOnDataDependentSymNode as error:
            raise DataDependentError(str(error)) from None

    return run
