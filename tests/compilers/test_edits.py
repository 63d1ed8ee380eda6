"""fauxtensor.propagate around a pass: its inputs, what it leaves behind, and `changed`."""

import io
import random

import pytest
import torch
from torch import fx, nn
from torch.export import Dim
from torch.utils._pytree import tree_leaves
from tracing import export, guards

import fauxtensor
from fauxtensor import propagate

aten = torch.ops.aten
ASSERT_METADATA = aten._assert_tensor_metadata.default


def node_of(program, op):
    return program.graph.find_nodes(op="call_function", target=op)[0]


class Named(nn.Module):
    def forward(self, parts, *, scale):
        return parts["a"] @ parts["b"] * scale


def test_inputs_are_bound_by_key():
    parts, scale = {"a": torch.ones(2, 3), "b": torch.ones(3, 4)}, torch.ones(4)
    program = torch.export.export(Named(), (parts,), {"scale": scale})
    swapped = dict(reversed(parts.items()))
    assert propagate(program, swapped, scale=scale.double())[0].dtype == torch.float64
    assert propagate(program, swapped, scale)[0].shape == (2, 4)
    with pytest.raises(TypeError, match=r"takes args\[0\]\['a'\].*but gets args\[0\]\['c'\]"):
        propagate(program, {"c": scale, "b": scale}, scale=scale)


def test_inputs_must_lie_in_the_exported_ranges():
    def function(x, y):
        return (x + y[1:]).view(2, -1) if x.shape[0] > 4 else x.sum()

    program = export(function, torch.ones(8), torch.ones(9), dynamic=({0: Dim.AUTO},) * 2)
    for sizes, message in ((2, 3), ">= [56]"), ((8, 8), "must be 9, not 8"), ((7, 8), "Mod"):
        with pytest.raises(ValueError, match=message):
            propagate(program, *map(torch.ones, sizes))
    for size in 6, 12:
        assert propagate(program, torch.ones(size), torch.ones(size + 1))[0].shape == (2, size // 2)
    with pytest.raises(ValueError, match="exported as 3"):
        propagate(export(torch.sin, torch.ones(3)), torch.ones(4))


def test_a_loaded_program_keeps_its_guards():
    program = export(
        lambda x: x.sum(0) if x.shape[0] % 2 == 0 else x,
        torch.ones(6, 4),
        dynamic=({0: Dim.AUTO},),
    )
    torch.export.save(program, file := io.BytesIO())
    loaded = torch.export.load(file)
    with pytest.raises(ValueError, match="% 2 == 0"):
        propagate(loaded, torch.ones(7, 4))
    assert propagate(loaded, torch.ones(8, 4))[0].shape == (4,)


def test_an_unknown_size_is_bounded_by_the_present_inputs():
    program = export(lambda x: x[x > 0], torch.ones(6), dynamic=({0: Dim("n", max=100)},))
    for size in 3, 1, 50:
        count = propagate(program, torch.ones(size))[0].shape[0].node
        assert count.shape_env.bound_sympy(count.expr).upper == size
    assert program.run_decompositions().module()(torch.ones(50)).shape == (50,)


def test_an_edit_may_widen_an_unknown_size():
    program = export(lambda x, y: x.nonzero() + y.sum(), torch.ones(3), torch.ones(9))
    for check in program.graph.find_nodes(op="call_function", target=aten._assert_scalar.default):
        program.graph.erase_node(check)
    program.graph.eliminate_dead_code()
    node_of(program, aten.nonzero.default).args = (list(program.graph.nodes)[1],)
    count = propagate(program)[0].shape[0].node
    assert program.range_constraints[count.expr].upper == 9


def test_fauxs_inputs_keep_their_aliasing():
    with fauxtensor.FakeMode():
        x = torch.ones(8)
        inputs = x[:4], x[4:].view(torch.int32), x.clone()
    first, second, third = propagate(fx.symbolic_trace(lambda a, b, c: (a, b, c)), *inputs)
    assert torch._C._is_alias_of(first, second) and not torch._C._is_alias_of(first, third)
    assert second.storage_offset() == 4


def test_a_new_unknown_size_gets_a_range():
    program = export(torch.relu, torch.ones(4, 3))
    node_of(program, aten.relu.default).target = aten.nonzero.default
    (result,) = propagate(program)
    assert program.range_constraints[result.shape[0].node.expr].upper == 12
    torch.export.save(program, file := io.BytesIO())
    assert torch.export.load(file).module()(torch.ones(4, 3)).shape == (12, 2)


@pytest.mark.parametrize("context", [lambda: torch.autocast("cpu"), torch.inference_mode])
def test_a_failure_leaves_no_context_open(context):
    def function(x):
        with context():
            return x @ x

    graphs = []
    torch.compile(function, backend=lambda graph, _: graphs.append(graph) or graph)(torch.eye(4))
    with pytest.raises(RuntimeError, match="matmul"):
        propagate(graphs[0], torch.ones(4, 5))
    product = torch.ones(2, 2) @ torch.ones(2, 2)
    assert (product.dtype, product.is_inference()) == (torch.float32, False)


def test_a_real_module_keeps_no_fake_tensor():
    class Cached(nn.Module):
        def __init__(self):
            super().__init__()
            self.tables = {}

        def forward(self, x):
            self.last = self.tables.setdefault("table", torch.arange(4.0))
            return x + self.last

    tracer = fx.Tracer()
    tracer.is_leaf_module = lambda *_: True
    model = nn.Sequential(Cached())
    propagate(fx.GraphModule(model, tracer.trace(model)), torch.ones(4))
    assert model[0].tables == {} and not hasattr(model[0], "last")


@pytest.mark.parametrize("incremental", [False, True])
def test_a_failed_rewrite_can_be_taken_back(incremental):
    inputs = torch.ones(4, 3), torch.ones(4, 3)
    program = export(lambda x, w: x.relu().sin(), *inputs, dynamic=({0: Dim.DYNAMIC}, None))
    x, w, first, second, _ = program.graph.nodes
    env = x.meta["val"].fake_mode.shape_env
    before = guards(env), dict(env.var_to_range)
    first.target, first.args = aten.mul.Tensor, (x, w)
    second.target, second.args = aten.mm.default, (first, w)
    with pytest.raises(RuntimeError, match="node: sin"):
        propagate(program, changed=[first, second] if incremental else None)
    assert (guards(env), env.var_to_range) == before
    second.target, second.args = aten.sin.default, (x,)
    first.args = x, x
    assert not propagate(program)[0].shape[0].node.expr.is_number


def described(program):
    storages = {}
    return [
        (node.name, each.dtype, str((each.shape, each.stride(), each.storage_offset())), number)
        for node in program.graph.nodes
        if node.op == "call_function"
        for each in tree_leaves(node.meta["val"])
        if isinstance(each, torch.Tensor)
        for number in [storages.setdefault(each.untyped_storage()._cdata, len(storages))]
    ]


def chain(x):
    for _ in range(3):
        y = x.sin().t().reshape(-1, 4).contiguous().type_as(x)
        low, high = y.add_(1).chunk(2, 1)
        x = torch.cat([high.cos().double().float(), low], 1)
    return x, y


EDITS = [aten.clone.default, aten.alias.default, aten.neg.default, aten.sign.default]


def test_changed_nodes_give_the_values_of_a_full_refresh():
    draw = random.Random(0)
    program = export(chain, torch.ones(6, 4), dynamic=({0: Dim.DYNAMIC},))
    propagate(program)
    for _ in range(40):
        nodes = [each for each in program.graph.nodes if each.target in (aten.sin.default, *EDITS)]
        node = draw.choice(nodes)
        if draw.random() < 0.5:
            node.target = draw.choice(EDITS)
        else:
            with program.graph.inserting_after(node):
                dtype = draw.choice([torch.float32, torch.float64])
                added = program.graph.call_function(aten.to.dtype, (node, dtype))
            node.replace_all_uses_with(added, lambda user, added=added: user is not added)
            node = added
        for check in program.graph.find_nodes(op="call_function", target=ASSERT_METADATA):
            program.graph.erase_node(check)
        results = propagate(program, changed=[node])
        partly = described(program)
        assert [str(each) for each in results] == [str(each) for each in propagate(program)]
        assert partly == described(program)


def test_changed_stops_where_the_values_agree():
    program = export(lambda x: x.sin().cos().tan().exp(), torch.ones(3))
    first, last = node_of(program, aten.sin.default), node_of(program, aten.exp.default)
    value, first.target = last.meta["val"], aten.neg.default
    propagate(program, changed=[first])
    assert last.meta["val"] is value
    first.target = aten.isnan.default
    propagate(program, changed=[first])
    assert first.meta["val"].dtype == torch.bool


def test_changed_follows_layouts_that_change_in_place():
    def function(x):
        y = x.sin()
        y.t_()
        return y.cos()

    program = export(function, torch.ones(2, 3))
    node = node_of(program, aten.cos.default)
    node.args = (node_of(program, aten.sin.default),)
    assert propagate(program, changed=[node])[0].shape == (3, 2)


def test_changed_takes_only_the_graphs_nodes():
    first, second = (export(torch.sin, torch.ones(3)) for _ in "12")
    with pytest.raises(ValueError, match="of another graph"):
        propagate(first, changed=list(second.graph.nodes))
    with pytest.raises(TypeError, match="takes nodes, not 's'"):
        propagate(first, changed=["s"])
