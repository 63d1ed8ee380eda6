"""PyTorch's tracers under fauxtensor.patch_pytorch, against real runs."""

import pytest
import torch
from torch._subclasses import FakeTensor, FakeTensorMode
from torch.export import Dim
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn import functional
from tracing import channels_last, export, guards, layout, symbolic

import fauxtensor
from fauxtensor import patch_pytorch
from fauxtensor._compilers.conversions import CPP_MODE

WRONG_IN_PYTORCH = {
    "shuffle": lambda x: functional.channel_shuffle(x, 2),
    "reflect": lambda x: functional.pad(x, (1, 1, 1, 1), "reflect"),
    "copysign": lambda x: x.copysign(x.contiguous()),
    "floor_divide": lambda x: x // x.contiguous(),
    "unpool": lambda x: functional.max_unpool2d(
        *functional.max_pool2d(x, 2, return_indices=True), 2
    ),
    "rfft": lambda x: torch.fft.rfft(x, dim=1),
}
shuffle = WRONG_IN_PYTORCH["shuffle"]


def on_fakes(function, x):
    with FakeTensorMode() as mode:
        return function(mode.from_tensor(x))


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("name", WRONG_IN_PYTORCH)
def test_a_compiled_reshape_is_right(name, dynamic):
    def function(x):
        return WRONG_IN_PYTORCH[name](x).reshape(-1)

    x = channels_last(3, 4, 6, 8)
    with patch_pytorch():
        compiled = torch.compile(function, backend="aot_eager", fullgraph=True, dynamic=dynamic)
        torch.testing.assert_close(compiled(x), function(x))


def test_make_fx_records_the_real_layout():
    x = channels_last(2, 4, 3, 3)
    with patch_pytorch():
        graph = make_fx(shuffle, tracing_mode="symbolic")(x).graph
    assert layout(graph.output_node().args[0].meta["val"]) == layout(shuffle(x))


def test_results_are_as_pytorch_would_make_them():
    def describe():
        with FakeTensorMode() as mode:
            x = torch.empty(2, 3, device="cuda", dtype=torch.complex64)
            with torch.inference_mode():
                results = [x.t(), x + 1]
            results += [x.conj(), x.cpu(), x.real]
        assert all(type(each) is FakeTensor and each.fake_mode is mode for each in results)
        return [
            (str(torch._C._dispatch_keys(each)), each.device, each._base is x, sorted(vars(each)))
            for each in results
        ]

    with patch_pytorch() as patch:
        ours = describe()
    assert ours == describe()
    assert patch.answered >= 5


def test_writes_reach_the_tensor_itself():
    def function(x):
        out = x.new_empty(0)
        assert torch.add(x, 1, out=out) is out
        assert out.transpose_(0, 1).unsqueeze_(0) is out
        moved = x.new_empty(0).set_(out)
        assert torch._C._is_alias_of(moved, out)
        return layout(out), layout(moved), out.untyped_storage().nbytes(), out._version

    x = channels_last(2, 4, 3, 3)
    with patch_pytorch():
        assert on_fakes(function, x) == function(x)


def test_constants_have_values_and_a_mask_has_one_count():
    x, env = symbolic(6, 4)
    with patch_pytorch() as patch, x.fake_mode:
        constant = torch.tensor(3) + 1
        assert constant.item() == 4
        assert constant.add_(torch.empty((), dtype=torch.long)).constant is None
        count = x.nonzero().shape[0]
        assert (x.nonzero() * 2).shape[0].node.expr == count.node.expr
    assert env.is_unbacked_symint(count.node.expr)
    assert patch.fallbacks == {}


def test_an_invalid_call_gets_the_real_kernels_error():
    with patch_pytorch(), FakeTensorMode(), pytest.raises(IndexError, match="aten::cumsum"):
        torch.empty(2).cumsum(3)


def test_real_weights_are_converted_where_the_mode_allows_it():
    x = channels_last(2, 4, 3, 3)
    with patch_pytorch():
        with FakeTensorMode(allow_non_fake_inputs=True):
            result = shuffle(x)
        with FakeTensorMode(), pytest.raises(AssertionError, match="convert all Tensors"):
            shuffle(x)
    assert layout(result) == layout(shuffle(x))


def test_export_keeps_its_ranges():
    def function(x):
        y = functional.max_pool2d(functional.conv2d(x, x.new_ones(5, 3, 3, 3), padding=1), 2)
        return y.flatten(2).softmax(-1)[:, :, 1:]

    def ranges():
        dynamic = ({0: Dim("batch", max=64), 2: Dim.AUTO, 3: Dim.AUTO},)
        program = export(function, torch.ones(2, 3, 16, 20), dynamic=dynamic)
        return program.run_decompositions().range_constraints

    with patch_pytorch() as patch:
        ours = ranges()
    assert not patch.fallbacks
    assert all(bounds.issubset(ours[symbol]) for symbol, bounds in ranges().items())


def test_a_symbol_is_fixed_only_where_pytorch_fixes_it_too():
    x, env = symbolic(6, 4)
    with patch_pytorch() as patch, x.fake_mode:
        x @ torch.empty(4, 2)
    assert list(env.replacements.values()) == [4]
    assert not patch.fallbacks


def test_no_answer_outlives_its_side_of_the_patch():
    x = channels_last(2, 4, 3, 3)
    strides = []

    def backend(module, _inputs):
        strides.append(module.graph.output_node().args[0][0].meta["example_value"].stride())
        return module

    def answers():
        torch.compile(shuffle, backend=backend)(x)
        return on_fakes(shuffle, x).stride(), strides.pop(), torch.compiler.config.cache_key_tag

    dispatch, before = FakeTensorMode.dispatch, answers()
    with patch_pytorch():
        with patch_pytorch():
            pass
        inside = answers()
    assert inside[:2] == (shuffle(x).stride(),) * 2
    assert inside[2] != before[2]
    assert answers() == before
    assert FakeTensorMode.dispatch is dispatch


def test_cross_check_lists_what_pytorch_gets_wrong():
    def function(x):
        return shuffle(shuffle(x)).relu().unsqueeze_(0)

    x = channels_last(2, 4, 3, 3)
    plain = on_fakes(shuffle, x).stride()
    with patch_pytorch(cross_check=True) as patch:
        assert layout(on_fakes(function, x)) == layout(function(x))
    found = [(d.op, d.field, d.faux, d.pytorch, d.count) for d in patch.differences]
    expected = ("aten::channel_shuffle", "strides", str([*x.stride()]), str([*plain]), 2)
    assert found == ([] if plain == x.stride() else [expected])


def test_cross_check_adds_no_guard():
    def guards_after(**options):
        x, env = symbolic(6, 9)
        with patch_pytorch(**options), x.fake_mode:
            x[1:, ::2].t().sum(0)
        return guards(env)

    assert guards_after(cross_check=True) == guards_after()


def test_it_says_where_it_cannot_work():
    with torch._functorch.config.patch(fake_tensor_propagate_real_tensors=True):
        mode = FakeTensorMode()
    with patch_pytorch() as patch, mode, pytest.warns(match="also computes real tensors"):
        torch.ones(2)
    assert patch.answered == 0


@pytest.mark.skipif(CPP_MODE is None, reason="PyTorch's C++ fake mode came with 2.16")
def test_it_works_where_pytorch_would_use_its_cpp_mode():
    x = channels_last(2, 4, 3, 3)
    shuffle = torch.nn.ChannelShuffle(2)
    with torch._dynamo.config.patch(use_cpp_fake_tensor=True):
        earlier = torch.export.export(shuffle, (x,))
        with patch_pytorch() as patch:
            program = torch.export.export(shuffle, (x,))
            with pytest.warns(match=r"C\+\+ fake mode"), CPP_MODE():
                pass
        (refreshed,) = fauxtensor.propagate(earlier)
        assert type(FakeTensorMode()) is CPP_MODE
    assert patch.answered > 0
    assert program.graph.output_node().args[0][0].meta["val"].stride() == shuffle(x).stride()
    assert refreshed.stride() == shuffle(x).stride() and torch._C._is_fake_tensor(refreshed)
