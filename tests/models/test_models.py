import copy

import pytest
import torch
import zoo

import fauxtensor
from fauxtensor import FakeMode, is_fake

pytestmark = pytest.mark.parametrize("name", zoo.MODELS)


def on_fake_cuda(name, small=True):
    with torch.device("cuda"):
        return zoo.MODELS[name](small)


def assert_trained(case, optimizer, steps=2):
    assert len(optimizer.state) > 0
    for parameter, state in optimizer.state.items():
        assert is_fake(parameter) and parameter.is_cuda
        assert (state["exp_avg"].shape, state["step"].item()) == (parameter.shape, steps)
    trainable = [each for each in case.model.parameters() if each.requires_grad]
    assert len(optimizer.state) == len(trainable)


@pytest.mark.parametrize("autocast", [False, True])
@pytest.mark.parametrize("adamw", [{"foreach": False}, {"foreach": True}, {"fused": True}])
def test_trains_at_full_size(name, autocast, adamw):
    with FakeMode():
        case = on_fake_cuda(name, small=False)
        assert_trained(case, zoo.train(case, "cuda", autocast, **adamw))


def test_trains_after_a_move_a_copy_and_a_load(name):
    with FakeMode():
        case = zoo.MODELS[name](small=True)
        state = case.model.state_dict()
        case.model = copy.deepcopy(case.model.to("cuda"))
        case.model.load_state_dict(state)
        optimizer = zoo.train(case, "cuda", autocast=False)
        optimizer.load_state_dict(copy.deepcopy(optimizer.state_dict()))
        assert_trained(case, optimizer)
        assert {each.dtype for each in case.model.bfloat16().parameters()} == {torch.bfloat16}


def test_takes_real_weights(name):
    real = zoo.MODELS[name](small=True).model.state_dict()
    with FakeMode(allow_real_inputs=True):
        case = on_fake_cuda(name)
        case.model.load_state_dict(real)
        assert_trained(case, zoo.train(case, "cuda", autocast=False))


@pytest.mark.parametrize("fused", [False, True])
def test_trains_with_a_scaler_clipping_and_checkpoints(name, fused):
    with FakeMode():
        case = on_fake_cuda(name)
        for switch in "gradient_checkpointing_enable", "set_grad_checkpointing":
            getattr(case.model, switch, lambda: None)()
        optimizer = torch.optim.AdamW(case.model.train().parameters(), fused=fused)
        scaler = torch.amp.GradScaler()
        for _ in range(2):
            with torch.device("cuda"), torch.autocast("cuda"):
                loss = case.loss(case.model)
            scaler.scale(loss).backward()
            scaler.unscale_(optimizer)
            torch.nn.utils.clip_grad_norm_(case.model.parameters(), 1.0)
            scaler.step(optimizer)
            scaler.update()
        assert_trained(case, optimizer)


@pytest.mark.parametrize("autocast", [False, True])
def test_passes_crossref(name, autocast):
    if autocast and name == "lstm" and not torch.ops.mkldnn._is_mkldnn_bf16_supported():
        pytest.skip("this processor has no real bfloat16 LSTM")
    case = zoo.MODELS[name](small=True)
    with fauxtensor.CrossRefMode(keep_going=True, exact=True) as check:
        zoo.train(case, "cpu", autocast, steps=1)
    assert check.report.ok, check.report
    assert check.report.checked > 100
    assert not [entry for entry in check.report.skipped if "unsupported" in entry.reason]
