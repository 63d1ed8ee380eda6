"""Higher-order operators, transforms and torch.compile, each beside its real run."""

import pytest
import torch
from torch import nn
from torch._higher_order_ops import map as map_op
from torch._higher_order_ops import scan
from torch.nn.attention.flex_attention import create_block_mask, flex_attention

import fauxtensor
from fauxtensor import CrossRefMode, DataDependentError, FakeMode, is_fake

pytestmark = pytest.mark.filterwarnings("ignore:flex_attention called without")


class Twice(torch.autograd.Function):
    generate_vmap_rule = True
    forward = staticmethod(lambda x: x * 2)
    setup_context = staticmethod(lambda ctx, inputs, output: None)
    backward = staticmethod(lambda ctx, gradient: gradient * 2)


def with_gradient(run):
    def both(x):
        result = run(x.requires_grad_())
        return result, *torch.autograd.grad(result.sum(), x)

    return both


def attend(x):
    mask = create_block_mask(lambda b, h, i, j: j <= i, None, None, 4, 4, device=x.device)
    heads = x.repeat(1, 2, 1, 8)[..., :16]
    return (flex_attention(heads, heads, heads, block_mask=mask),)


PROGRAMS = {
    "cond": with_gradient(
        lambda x: torch.cond(x.sum() > 0, lambda v: v.sin(), lambda v: v.cos(), (x,))
    ),
    "while_loop": lambda x: torch.while_loop(
        lambda v: v.abs().sum() < 100, lambda v: (v * 2,), (x,)
    ),
    "scan": lambda x: scan(lambda total, row: (total + row, total * row), x[0].clone(), x),
    "map": with_gradient(lambda x: map_op(lambda row: row.outer(row), x)),
    "flex_attention": attend,
    "vmap": with_gradient(torch.vmap(Twice.apply)),
    "functionalize": torch.func.functionalize(lambda x: (x.clone().t()[1].add_(1), x.view(-1))),
    "compile": with_gradient(torch.compile(lambda x: (x @ x.T).relu().t(), backend="aot_eager")),
}


def metadata(tensors):
    return [(t.dtype, t.shape, t.stride(), t.requires_grad) for t in tensors]


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_agrees_with_its_real_run(name):
    with CrossRefMode() as crossref:
        expected = metadata(PROGRAMS[name](torch.randn(4, 3)))
    assert crossref.report.checked
    for device in "cpu", "cuda":
        with FakeMode():
            results = PROGRAMS[name](torch.randn(4, 3, device=device))
        assert metadata(results) == expected
        assert {(is_fake(t), t.device.type) for t in results} == {(True, device)}


def test_known_conditions_are_followed_and_unknown_ones_leave_no_values():
    def choose(flag, other=lambda v: v - 1):
        return torch.ops.higher_order.cond(flag, lambda v: v + 1, other, (torch.zeros(2),))

    with FakeMode():
        assert choose(torch.tensor(False)).tolist() == [-1, -1]
        unknown = torch.empty((), dtype=torch.bool)
        with pytest.raises(DataDependentError):
            choose(unknown).tolist()
        with pytest.raises(DataDependentError, match=r"may be float32\[2\] or .*\[4\]"):
            choose(unknown, lambda v: v.repeat(2))

        loop = torch.ops.higher_order.while_loop
        (count,) = loop(lambda i: i < 5, lambda i: (i + 1,), (torch.tensor(0),), ())
        assert count.item() == 5
        with pytest.raises(DataDependentError, match="while_loop"):
            loop(lambda v: v.sum() < 5, lambda v: (v.repeat(2),), (torch.empty(2),), ())


def test_flex_attention_has_the_flops_of_its_two_products():
    with FakeMode(), fauxtensor.profile() as profile:
        heads = torch.empty(1, 2, 128, 16, device="cuda")
        flex_attention(heads, heads, heads)
    assert profile.flops == 2 * (2 * 2 * 128 * 128 * 16)


def test_an_operator_in_triton_launches_nothing():
    triton = pytest.importorskip("triton")

    @triton.jit
    def kernel(out):
        pass

    @torch.library.triton_op("higher_order_test::fill", mutates_args=())
    def fill(x: torch.Tensor) -> torch.Tensor:
        out = torch.zeros_like(x).t()
        torch.library.wrap_triton(kernel)[(1,)](out)
        return out

    with FakeMode():
        assert repr(fill(torch.empty(2, 3, device="cuda"))).startswith("fake float32[3, 2]{strides")


def test_an_encoder_takes_a_padding_mask_in_inference():
    def run():
        layer = nn.TransformerEncoderLayer(16, 2, 24, batch_first=True)
        padding = torch.arange(5) >= torch.tensor([[4], [3]])
        with torch.no_grad():
            encoder = nn.TransformerEncoder(layer, 2).eval()
            return [encoder(torch.randn(2, 5, 16), src_key_padding_mask=padding)]

    with FakeMode():
        fake = run()
    with pytest.warns(UserWarning, match="nested tensors"):
        assert metadata(fake) == metadata(run())


def test_an_unknown_cond_gives_a_symbol_where_its_sizes_differ():
    def run(x):
        ways = lambda v: v[:2].clone(), lambda v: v.repeat(2, 1)
        return torch.ops.higher_order.cond(x.sum() > 0, *ways, (x,))

    symbols = fauxtensor.Symbols()
    with FakeMode(symbols=symbols):
        result = run(torch.empty(4, 3))
    rows = next(each for each in symbols.list if each.name == str(result.shape[0]))
    assert (rows.min, rows.max, result.shape[1], result.stride()) == (2, 8, 3, (3, 1))
    with FakeMode(), pytest.raises(DataDependentError, match=r"float32\[2, 3\] or float32\[8, 3\]"):
        run(torch.empty(4, 3))


def test_what_one_branch_of_an_unknown_cond_asserts_is_no_fact_afterwards():
    symbols = fauxtensor.Symbols()
    n = symbols.new("n")
    with FakeMode(symbols=symbols):
        x = torch.empty(n)
        ways = lambda v: v.dot(torch.empty(5)), lambda v: v.sum()
        torch.ops.higher_order.cond(x.sum() > 0, *ways, (x,))
    assert fauxtensor.prove(n == 5) is None


def test_an_unknown_loop_may_carry_a_number_anywhere():
    def run(x):
        def step(count, v):
            return count + 1, v + 1

        return torch.ops.higher_order.while_loop(lambda _, v: v.sum() < 9, step, (0, x), ())

    with FakeMode(symbols=fauxtensor.Symbols()):
        count, values = run(torch.empty(3))
    assert (fauxtensor.prove(count <= 1), values.shape) == (None, (3,))
    with FakeMode(), pytest.raises(DataDependentError, match="may be 0 or 1"):
        run(torch.empty(3))
