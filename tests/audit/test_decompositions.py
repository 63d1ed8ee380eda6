import pytest
import torch

from fauxtensor import Bisector, DecompositionMode, MismatchError, register_rule

aten = torch.ops.aten


def silu(x):
    return x * x.sigmoid()


def check(table, run, **options):
    with DecompositionMode(table, keep_going=True, **options) as mode:
        run()
    return [(f.op, f.field, f.phase) for f in mode.report.findings]


def train_silu(dtype=torch.float32):
    x = torch.linspace(-3, 3, 24, dtype=dtype).view(4, 6).t().requires_grad_()
    return lambda: aten.silu(x).sum().backward()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_pytorchs_table_on_a_model(dtype):
    torch.manual_seed(0)
    model = torch.nn.TransformerEncoderLayer(8, 2, 16, activation="gelu", dtype=dtype)
    x = torch.randn(3, 2, 8, dtype=dtype)

    def step():
        torch.manual_seed(1)
        model.zero_grad()
        model(x).square().sum().backward()
        return model.linear1.weight.grad, torch.rand(1)

    with DecompositionMode(keep_going=True, check_strides=False, check_aliasing=False) as mode:
        checked = step()
    assert mode.report.ok, mode.report
    assert mode.report.checked > 50
    assert "aten::mm" in mode.missing
    assert all(map(torch.equal, checked, step()))


@pytest.mark.parametrize(
    ("decomposition", "expected"),
    [
        (silu, []),
        (lambda x: NotImplemented, []),
        (aten.silu, []),
        (lambda x: silu(x) * 1.001, [("values", "forward")]),
        (lambda x: silu(x).contiguous(), [("strides", "forward")]),
        (lambda x: silu(x).double(), [("dtype", "forward")]),
        (lambda x: (silu(x), x.detach().zero_())[0], [("mutation", "forward")]),
        (lambda x: x * x.sigmoid().detach(), [("gradient", "backward")]),
        (lambda x: x.no_such_method(), [("error", "forward")]),
    ],
)
def test_each_kind_of_fault(decomposition, expected):
    assert check({aten.silu.default: decomposition}, train_silu()) == [
        ("aten::silu", *e) for e in expected
    ]


def test_a_backward_operator():
    wrong = {aten.silu_backward: lambda g, x: torch.empty_like(x).copy_(g * x.sigmoid())}
    assert check(wrong, train_silu(), check_strides=False) == [
        ("aten::silu_backward", "values", "backward")
    ]


def test_the_first_finding_raises():
    with (
        pytest.raises(MismatchError, match="decomposition check"),
        DecompositionMode({"silu": torch.sigmoid}),
    ):
        aten.silu(torch.rand(3) + 2)


def test_half_precision_is_judged_by_its_distance_to_float64():
    x = torch.full((2048,), 0.1, dtype=torch.bfloat16)

    def running_sum(x, dtype=None):
        total = x.new_zeros(())
        for part in x.view(-1, 8):
            total = total + part.sum()
        return total

    assert (
        check({aten.sum.default: lambda x, dtype=None: x.double().sum().to(x.dtype)}, x.sum) == []
    )
    assert check({aten.sum.default: running_sum}, x.sum) == [("aten::sum", "values", "forward")]
    assert check({aten.silu.default: silu}, train_silu(torch.bfloat16)) == []


def test_tolerances_are_per_operator():
    table = {aten.silu.default: lambda x: silu(x) * 1.001}
    assert check(table, train_silu(), tolerances={aten.silu.default: (1e-2, 0)}) == []
    assert check(table, train_silu(), tolerances={aten.relu.default: (1e-2, 0)}) != []


def test_recursion_blames_the_innermost():
    table = {aten.silu.default: silu, aten.sigmoid.default: lambda x: 1 / (1 + x.exp())}
    assert check(table, train_silu()) == []
    assert check(table, train_silu(), recurse=True) == [("aten::sigmoid", "values", "forward")]


def test_bisector_pins_a_decomposition():
    x = torch.linspace(-2, 2, 8)
    expected = aten.silu(aten.silu(x).abs()).tanh().tanh()
    table = {aten.silu.default: silu, aten.tanh.default: lambda x: x.clamp(-1, 1)}
    found = Bisector(table).run(
        lambda: torch.allclose(aten.silu(aten.silu(x).abs()).tanh().tanh(), expected)
    )
    assert (found.stage, found.subsystem, found.number) == ("decompositions", "decomposition", 2)
    assert found.description == "aten::tanh(float32[8])"


def test_bisector_pins_a_fake_kernel():
    x = torch.ones(2, 3)

    def test():
        x.sin().t().sin()

    assert Bisector().run(test).stage == ""
    with register_rule(aten.sin.default, lambda x: x.new_empty(x.shape)):
        found = Bisector().run(test)
    assert (found.stage, found.subsystem, found.number) == ("crossref", "fake kernel", 2)
    assert "mismatch in strides" in found.description


def test_bisector_pins_a_pass():
    bisector = Bisector()
    bisector.add_stage("lowering")
    bisector.add_stage("optimizer", ["fold", "fuse"])
    runs = []

    def test():
        runs.append(bisector.enabled("optimizer"))
        total = 0
        for node in range(500):
            bisector.applies("optimizer", "fold", f"node {node}")
            total += bisector.applies("optimizer", "fuse", f"node {node}") and node in (317, 400)
        assert total == 0, "wrong sum"

    found = bisector.run(test)
    assert (found.stage, found.subsystem, found.number) == ("optimizer", "fuse", 317)
    assert found.description.startswith("node 317\nAssertionError: wrong sum")
    assert len(runs) < 17
    assert bisector.applies("optimizer", "fuse")

    found = bisector.run(lambda: not bisector.enabled("lowering"))
    assert (found.stage, found.subsystem, found.number) == ("lowering", "", None)
    assert bisector.run(lambda: False).stage == "eager"
    with pytest.raises(ValueError, match="no subsystem named 'inline'"):
        bisector.applies("optimizer", "inline")
