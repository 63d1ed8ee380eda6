import pytest
import torch
from torch import nn

from fauxtensor import CrossRefMode, MismatchError, register_rule

aten = torch.ops.aten


def broken_sin():
    return register_rule(aten.sin.default, lambda x: x.view_as(x))


@pytest.mark.parametrize("autocast", [False, True])
def test_a_training_step_is_checked_whole_and_unchanged(autocast):
    def step():
        torch.manual_seed(0)
        model = nn.TransformerEncoderLayer(16, 2, 32)
        with torch.autocast("cpu", enabled=autocast):
            loss = model(torch.randn(5, 2, 16)).square().mean()
        loss.backward()
        torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9).step()
        return model.linear1.weight

    expected = step()
    with CrossRefMode(exact=True) as mode:
        checked = step()
    assert torch.equal(checked, expected)
    assert (mode.report.ok, mode.report.unchecked) == (True, 0)
    assert mode.report.checked > 100


def test_the_first_mismatch_raises():
    with broken_sin(), CrossRefMode(), pytest.raises(MismatchError, match="aliasing of output 0"):
        torch.ones(2).sin()


def test_keep_going_collects_findings_with_their_phase():
    x = torch.ones(2, requires_grad=True)
    with broken_sin(), CrossRefMode(keep_going=True) as mode:
        (x.sin() + x.cos()).sum().backward()
    assert [(f.op, f.phase, f.field) for f in mode.report.findings] == [
        ("aten::sin", "forward", "aliasing"),
        ("aten::sin", "backward", "aliasing"),
    ]
    assert "fake: shares storage with input self" in str(mode.report)


def test_switches_and_ignored_operators():
    asked = []

    def ignore(op):
        asked.append(op)
        return op is aten.sin.default

    x = torch.ones(2)
    with broken_sin():
        with CrossRefMode(check_aliasing=False) as lenient:
            x.sin()
        with CrossRefMode(ignore_op=ignore) as mode:
            x.sin().sin().cos()
    assert lenient.report.checked == 1
    assert asked == [aten.sin.default, aten.cos.default]
    assert [(s.op, s.reason, s.count) for s in mode.report.skipped] == [("aten::sin", "ignored", 2)]


def test_a_rule_that_raises_is_a_finding():
    with register_rule("aten::sin", lambda x: 1 / 0), CrossRefMode(keep_going=True) as mode:
        torch.ones(2).sin()
    assert "ZeroDivisionError" in mode.report.findings[0].fake
