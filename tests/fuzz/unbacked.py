"""Exports and compiles seeded random programs with unknown sizes under patch_pytorch.

    ./dev python tests/fuzz/unbacked.py [COUNT] [FIRST_SEED] [ROUTE]

Each traced graph then runs on real tensors: where its unknown sizes coincide, where they differ,
and at 0 and 1. Its results must be those of the program, unless a runtime assertion stops it. Above
1, each node's real sizes and strides must also be those that the tracer noted.

A difference that PyTorch shows without the patch too is counted as its own.
"""

import collections
import contextlib
import io
import logging
import random
import sys
import warnings

import torch
from torch import fx
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.aot_autograd import make_boxed_func
from torch.utils._pytree import tree_leaves

import fauxtensor

STEPS = 5
LENGTH = 8
# The three unknown sizes. A program is drawn to be valid at the first.
TRIALS = [(3, 3, 3), (4, 4, 4), (2, 2, 2), (2, 4, 3), (5, 5, 2)]
TRIALS += [(1, 1, 1), (0, 0, 0), (1, 3, 3), (3, 1, 3), (3, 3, 1), (0, 3, 3)]
ROUTES = ["export"] * 6 + ["decomposed", "compile", "compile", "unhinted"]

# Each makes a tensor with as many rows as the input v has positive elements.
SOURCES = """
{v}[{v} > 0]
{v}[{v} > 0]
{v}.masked_select({v} > 0)
({v} > 0).nonzero().float()
{v}.outer({v}[:3])[{v} > 0]
{v}[:3].outer({v})[:, {v} > 0].t()
{v}.outer({v}[:2])[: ({v} > 0).sum().item()]
torch.arange(({v} > 0).sum().item()).float()
{v}.repeat_interleave(({v} > 0).long())
""".strip().splitlines()
UNHINTED_SOURCES = ["{v} + 1", "{v}[:, None]", "{v}[:, None] * torch.arange(3)"]
# x and y are tensors, and d and e are dimensions of x.
STEPS_OF_PROGRAMS = """
{x} + {y}
{x} * {y}[..., None]
torch.where({x} > 1, {x}, {y})
{x}.clone().add_({y})
{x}.clone().copy_({y})
{x}.expand_as({y})
{x}.expand_as({y})
{x}.expand({y}.size(0), *{x}.shape[1:])
{x}.expand({y}.size(0), *{x}.shape)
torch.broadcast_tensors({x}, {y})[0]
{x}.view_as({y})
{x}.reshape(-1)
{x}.reshape({y}.size(0), -1)
{x}.flatten()
{x}.contiguous()
{x}.clone()
{x}.double().float()
{x}.transpose({d}, {e})
{x}.unsqueeze({d})
{x}[1:]
{x}[:2]
{x}[:-1]
{x}[..., ::2]
{x}[: {y}.size(0)]
{x}.select({d}, 0)
{x}.select({d}, -1)
{x}.narrow({d}, 0, {y}.size(0))
{x}.diagonal()
{x}.unfold({d}, 2, 1)
{x}.flip({d})
{x}.roll(1, {d})
{x}.repeat(2, *[1] * {x}.dim())
{x}.sum({d})
{x}.sum({d}, keepdim=True)
{x}.cumsum({d})
{x}.softmax({d})
{x}.sort({d})[0]
{x}.tril()
torch.cat([{x}, {y}], {d})
torch.stack([{x}, {y}], {d})
{x} @ {y}
{x} @ {y}.mT
{x}.reshape(-1).outer({y}.reshape(-1))
{x}[{x} > 1]
{x}[{y} > 1]
{x}.masked_fill({y} > 1, 0)
{x}.index_select({d}, ({y}.reshape(-1) * 0).long())
{x}.gather({d}, ({y} * 0).long())
{x}.slice_scatter({y}, {d})
torch.zeros_like({x})
torch.nn.functional.pad({x}, (1, {y}.size(0)))
torch.nn.functional.mse_loss({x}, {y}, reduction="none")
""".strip().splitlines()


def inputs_for(route, counts):
    if route == "unhinted":
        return tuple(torch.arange(1.0, count + 1) + shift for shift, count in enumerate(counts))
    signs = [torch.where(torch.arange(LENGTH) < count, 1, -1).roll(2) for count in counts]
    return tuple((torch.arange(1.0, LENGTH + 1) + shift) * s for shift, s in enumerate(signs))


def function_of(lines):
    results = ", ".join(f"t{number}" for number in range(3, len(lines)))
    body = "".join(f"    t{number} = {line}\n" for number, line in enumerate(lines))
    names = {"torch": torch, "__name__": __name__}
    exec(f"def program(a, b, c):\n{body}    return [{results}]", names)
    return names["program"]


def draw_program(seed, route):
    draw = random.Random(seed)
    names = {"torch": torch} | dict(zip("abc", inputs_for(route, TRIALS[0]), strict=True))
    sources = UNHINTED_SOURCES if route == "unhinted" else SOURCES
    lines = []
    while len(lines) < 3 + STEPS:
        if len(lines) < 3:
            line = draw.choice(sources).format(v="abc"[len(lines)])
        else:
            x, y = (f"t{draw.randrange(len(lines))}" for _ in "xy")
            d, e = (draw.randrange(max(names[x].dim(), 1)) for _ in "de")
            line = draw.choice(STEPS_OF_PROGRAMS).format(x=x, y=y, d=d, e=e)
        with contextlib.suppress(RuntimeError, IndexError, ValueError):
            names[f"t{len(lines)}"] = eval(line, names)
            lines.append(line)
    return lines


class Watcher(fx.Interpreter):
    """Runs a graph, and adds to `wrong` where a real value is not as its node says."""

    def __init__(self, module, wrong):
        super().__init__(module)
        self.extra_traceback = False
        self.wrong, self.symbols = wrong, {}

    def agree(self, noted, real):
        if not isinstance(noted, torch.SymInt):
            return noted == real
        if noted.node.expr.is_Symbol:
            self.symbols.setdefault(noted.node.expr, real)
        value = noted.node.expr.subs(self.symbols)
        return bool(value.free_symbols) or value == real

    def run_node(self, node):
        result = super().run_node(node)
        if node.op == "output" or "val" not in node.meta:
            return result
        for noted, real in zip(tree_leaves(node.meta["val"]), tree_leaves(result), strict=False):
            pairs = [(noted, real)] if isinstance(noted, torch.SymInt) else []
            if isinstance(noted, torch.Tensor):
                pairs = [(noted.dim(), real.dim()), *zip(noted.shape, real.shape, strict=False)]
                strides = zip(noted.stride(), real.stride(), real.shape, strict=False)
                pairs += [(a, b) for a, b, size in strides if size > 1 and real.numel()]
            if not all(self.agree(*pair) for pair in pairs):
                self.wrong.append(f"{node.name} has (noted, real) sizes and strides {pairs}")
        return result


def traced(function, route, wrong):
    """A function that runs the graph."""
    example = inputs_for(route, TRIALS[0])
    if route in ("export", "decomposed"):
        module = type("Program", (torch.nn.Module,), {"forward": lambda _, *xs: function(*xs)})()
        program = torch.export.export(module, example)
        program = program.run_decompositions() if route == "decomposed" else program
        return lambda *inputs: Watcher(program.graph_module, wrong).run(*inputs)

    def watch(module, _):
        return make_boxed_func(lambda *inputs: Watcher(module, wrong).run(*inputs))

    torch._dynamo.reset_code_caches()
    backend = "inductor" if route == "inductor" else aot_autograd(fw_compiler=watch)
    compiled = torch.compile(function, backend=backend, fullgraph=True)

    def run(*inputs):
        for each in inputs if route == "unhinted" else ():
            torch._dynamo.decorators.mark_unbacked(each, 0)
        return compiled(*inputs)

    run(*example)
    return run


def is_assertion(error):
    return "Runtime assertion failed" in str(error) or type(error).__name__ == "AssertionError"


def difference_at(function, graph, inputs, counts):
    try:
        expected = function(*inputs)
    except (RuntimeError, IndexError, ValueError):
        counts["trials at which the program is invalid"] += 1
        return "unchecked"
    try:
        results = graph(*inputs)
    except Exception as error:
        if not is_assertion(error):
            return f"the graph raises {error!r:.300}"
        counts["trials stopped by an assertion"] += 1
        return "unchecked"
    counts["trials compared"] += 1
    for number, (result, right) in enumerate(zip(results, expected, strict=True)):
        if result.shape != right.shape or not result.allclose(right, equal_nan=True):
            return f"t{number + 3} is {result.tolist()}, and really {right.tolist()}"
    counts["trials compared at 0 or 1"] += any(min(each.shape, default=2) < 2 for each in expected)
    return None


def differences_of(lines, route, counts):
    """By trial, or else the error that stops the tracer."""
    function, wrong, found = function_of(lines), [], {}
    try:
        graph = traced(function, route, wrong)
    except Exception as error:
        counts[f"programs refused with {type(error).__name__}"] += 1
        return error
    counts[f"programs traced by {route}"] += 1
    for trial in TRIALS:
        wrong.clear()
        inputs = inputs_for(route, trial)
        difference = difference_at(function, graph, inputs, counts)
        if difference is None and wrong and all_above_1(lines, route, trial):
            difference = wrong[0]
        if difference not in (None, "unchecked"):
            found[trial] = difference
    return found


def all_above_1(lines, route, trial):
    """Whether no size is 0 or 1 at this trial, but for those that always are."""

    def small(counts):
        results = function_of(lines)(*inputs_for(route, counts))
        return [size < 2 for each in results for size in each.shape]

    with contextlib.suppress(RuntimeError, IndexError, ValueError):
        return min(trial) > 1 and small(trial) == small((7, 7, 7))
    return False


@contextlib.contextmanager
def tracing_unknown_sizes():
    config = {"capture_dynamic_output_shape_ops": True, "capture_scalar_outputs": True}
    logging.disable(logging.CRITICAL)
    try:
        # A failed export prints its graph.
        with (
            contextlib.redirect_stderr(io.StringIO()),
            warnings.catch_warnings(action="ignore"),
            torch._dynamo.config.patch(config),
        ):
            yield
    finally:
        logging.disable(logging.NOTSET)


def fuzz(seeds, only_route=None):
    """What was compared, and a text for each program that differs."""
    counts, differences = collections.Counter(), []
    with tracing_unknown_sizes():
        for seed in seeds:
            route = only_route or ROUTES[seed % len(ROUTES)]
            lines = draw_program(seed, route)
            with fauxtensor.patch_pytorch():
                ours = differences_of(lines, route, counts)
            if ours == {}:
                continue
            theirs = differences_of(lines, route, collections.Counter())
            is_refused = isinstance(theirs, Exception)
            if isinstance(ours, Exception):
                found = [] if is_refused else [f"only PyTorch's own rules trace it: {ours!r:.300}"]
            else:
                theirs = {} if is_refused else theirs
                found = [f"at {t}: {text}" for t, text in ours.items() if t not in theirs]
                counts["programs with a difference of PyTorch's own"] += not found
            if found:
                numbered = [f"t{number} = {line}" for number, line in enumerate(lines)]
                differences.append("\n    ".join([f"seed {seed}, {route}: {found[0]}", *numbered]))
    return counts, differences


if __name__ == "__main__":
    count, first = (*map(int, sys.argv[1:3]), *(5000, 0)[len(sys.argv) - 1 :])
    counts, differences = fuzz(range(first, first + count), *sys.argv[3:])
    print(*differences, f"{len(differences)} of {count} programs differ", dict(counts), sep="\n")
    sys.exit(bool(differences))
