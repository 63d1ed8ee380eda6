"""What the author of an importer needs: operands, trees of sizes, and guards to take back."""

import contextlib
import pickle
import runpy

import pytest
import torch
from torch.export import Dim
from tracing import export

import fauxtensor
from fauxtensor import DataDependentError, Graph, Symbols, TensorInfo, infer


def pooled(x, mask):
    y = torch.nn.functional.max_pool1d(x.to(torch.float64), 3, stride=2)
    low, high = torch.cat([y, y], 1).aminmax(dim=1)
    return torch.cond(mask.all(), lambda v: v.sin(), lambda v: v.cos(), (high - low,))


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    file = tmp_path_factory.mktemp("graphs") / "pooled.pt2"
    inputs = torch.ones(2, 4, 9), torch.ones(3, dtype=torch.bool)
    with fauxtensor.patch_pytorch():
        program = export(pooled, *inputs, dynamic=({0: Dim.DYNAMIC}, None))
    torch.export.save(program, file)
    return file


def values_by_op(run):
    return {value.op: value for value in run.values}


def test_a_value_has_its_operands_and_attributes(path):
    values = values_by_op(Graph.load(path).propagate())
    pool = values["aten.max_pool1d.default"]
    assert pool.arguments["self"] == values["aten.to.dtype"]
    assert pool.arguments[1:] == ([3], [2], [0], [1], False)
    assert values["aten.to.dtype"].arguments["dtype"] is torch.float64
    assert values["aten.cat.default"].arguments.items() == [("tensors", [pool, pool]), ("dim", 1)]
    high, low = values["aten.sub.Tensor"].arguments[:2]
    assert (high.node, high.result, low.result) == (low.node, 1, 0)
    assert values["input"].arguments == ()
    with pytest.raises(KeyError, match="self, kernel_size"):
        pool.arguments["size"]


def test_a_branch_is_a_subgraph(path):
    (result,) = Graph.load(path).propagate().outputs
    branch = result.arguments[1]
    assert branch.outputs[0].op == "aten.sin.default"
    assert list(branch.outputs[0].arguments) == branch.inputs


def test_inputs_take_strides_and_the_callers_symbols(path):
    n = Symbols().new("n", min=2, hint=5)
    given = TensorInfo([2 * n, 4, 9], strides=[36, 1, 4])
    run = Graph.load(path).propagate({"inputs_0": given})
    assert values_by_op(run)["aten.to.dtype"].value.strides == (36, 1, 4)
    with pytest.raises(ValueError, match="only sizes, strides and a dtype"):
        Graph.load(path).propagate({"inputs_0": TensorInfo([2, 4, 9], offset=1)})
    assert fauxtensor.prove(run.outputs[0].value.sizes[0] == n + n)


def test_two_runs_share_no_storage(path):
    graph = Graph.load(path)
    first, second = ({each.value.storage for each in graph.propagate().outputs} for _ in "12")
    assert first.isdisjoint(second)


def test_the_example_lowers_a_file(path):
    lines = runpy.run_path("examples/lower.py")["lower"](path)
    (line,) = (each for each in lines if "aten.cat" in each)
    symbol = lines[0].split()[1]
    assert line.startswith(
        f"%cat: float64<{symbol}, 8, 4> = aten.cat.default(tensors=[%max_pool1d,"
    )


def evaluate(tree, values):
    if tree.op in ("constant", "symbol"):
        return values.get(tree.name, tree.value)
    first, *rest = (evaluate(each, values) for each in tree.operands)
    for other in rest:
        call = f"{tree.op}({first}, {other})" if tree.op.isalpha() else f"{first} {tree.op} {other}"
        first = eval(call)
    return first


def test_a_size_is_a_tree_with_bounds_and_substitution():
    symbols = Symbols()
    n, m = symbols.new("n", min=3, max=20), symbols.new("m")
    size = torch.sym_min(n // 2 * m, 7) + 3 * (n % 4)
    for values in {"n": 3, "m": 2}, {"n": 18, "m": 9}:
        assert evaluate(fauxtensor.tree(size), values) == fauxtensor.evaluate(size, values)
        assert fauxtensor.substitute(size, values) == fauxtensor.evaluate(size, values)
    assert (fauxtensor.bounds(size), fauxtensor.bounds(n * m)) == ((1, 16), (3, None))
    assert str(fauxtensor.substitute(n * m, {"m": n + 1})) == str(n * n + n)
    with pytest.raises(ValueError, match=r"n lies in \[3, 20\], but 2 may lie outside"):
        fauxtensor.substitute(size, {"n": 2})
    with pytest.raises(ValueError, match="no symbol named 'k'"):
        fauxtensor.substitute(size, {"k": 1})


def test_guards_can_be_rolled_back():
    symbols = Symbols()
    n = symbols.new("n", hint=8)
    before = symbols.checkpoint()
    infer("view", TensorInfo([n]), [2, 4])
    assert fauxtensor.prove(n == 8)
    symbols.roll_back(before)
    assert (symbols.guards, fauxtensor.prove(n == 8), str(n)) == ([], None, "n")


def test_a_failed_call_leaves_no_guard():
    symbols = Symbols()
    n, m = symbols.new("n", hint=8), symbols.new("m", hint=8)
    with contextlib.suppress(RuntimeError):
        infer("addmm", TensorInfo([7]), TensorInfo([2, n]), TensorInfo([m, 3]))
    assert symbols.guards == []


def test_two_sizes_with_no_hints_add_under_an_assumption():
    symbols = Symbols()
    result = infer("add.Tensor", *(TensorInfo([symbols.new(name), 4]) for name in "nm"))
    assert fauxtensor.evaluate(result.sizes[0], {"n": 5, "m": 5}) == 5
    assert "assumption" in {guard.kind for guard in symbols.guards}
    assert not symbols.admit({"n": 5, "m": 4})


def test_an_undecided_error_carries_its_condition():
    x = TensorInfo([Symbols().new("n"), 4])
    with pytest.raises(DataDependentError) as raised:
        infer("squeeze.dim", x, 0)
    assert str(raised.value.condition) == "n != 1"
    assert pickle.loads(pickle.dumps(raised.value)).condition is None
    torch._check(raised.value.condition)
    assert len(infer("squeeze.dim", x, 0).sizes) == 2


def test_results_require_gradients_as_in_real_calls():
    x, real = TensorInfo([2, 4], requires_grad=True), torch.ones(2, 4, requires_grad=True)
    calls = [("max.dim", 1), ("native_layer_norm", [4], None, None, 0.1), ("zeros_like",)]
    for name, *rest in [*calls, ("to.dtype", torch.long), ("to.dtype", torch.half)] * 2:
        results = infer(name, x, *rest), getattr(torch.ops.aten, name.split(".")[0])(real, *rest)
        flags = [[t.requires_grad for t in (r if type(r) is tuple else [r])] for r in results]
        assert flags[0] == flags[1], name
