import copy
import threading

import pytest
import torch
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode

import fauxtensor
from fauxtensor import DataDependentError, FakeMode, UnsupportedOperatorError, is_fake


def test_factories_are_fake_only_inside_the_mode_and_on_its_thread():
    seen = []
    with FakeMode():
        thread = threading.Thread(target=lambda: seen.append(is_fake(torch.ones(2))))
        thread.start()
        thread.join()
        fake = torch.ones(1 << 20, 1 << 20)
    assert seen == [False]
    assert is_fake(fake.t() @ fake)
    assert torch.ones(2).sum().item() == 2


def test_modes_unwind():
    with pytest.raises(KeyError), FakeMode(), FakeMode():
        raise KeyError
    assert not is_fake(torch.ones(1))


def test_from_tensor_keeps_identity_views_and_parameters():
    parameter = nn.Parameter(torch.ones(3, 4))
    row = parameter[1]
    mode = FakeMode()
    assert mode.from_tensor(row)._base is mode.from_tensor(parameter)
    assert isinstance(mode.from_tensor(parameter), nn.Parameter)
    assert mode.from_tensor(row).storage_offset() == 4
    with pytest.raises(TypeError, match="list"):
        mode.from_tensor([1])


def test_real_inputs_are_refused_or_converted():
    layer = nn.BatchNorm1d(3)
    with FakeMode(), pytest.raises(RuntimeError, match="from_tensor"):
        layer(torch.empty(4, 3))
    with FakeMode(allow_real_inputs=True):
        assert is_fake(layer(torch.empty(4, 3)))
    assert layer.num_batches_tracked.item() == 0


@pytest.mark.parametrize(
    "read",
    [
        lambda x: x.sum().item(),
        lambda x: bool(x[0]),
        lambda x: f"{x[0]:.2f}",
        lambda x: x.tolist(),
        lambda x: x.numpy(),
        lambda x: int(x.data_ptr()),
        lambda x: x[x > 0],
        lambda x: x.tensor_split(x.long()),
        torch.ops.aten.nonzero.default,
    ],
)
def test_reading_data_raises(read):
    with FakeMode(), pytest.raises(DataDependentError):
        read(torch.randn(3))


def test_errors_keep_their_types():
    with FakeMode():
        x = torch.empty(2, 3)
        with pytest.raises(UnsupportedOperatorError, match="mkldnn"):
            x.to_mkldnn()
        with pytest.raises(IndexError, match=r"aten::transpose.int\(float32\[2, 3\], 0, 2\)"):
            x.transpose(0, 2)
        with pytest.raises(NotImplementedError, match="bool"):
            x.bool().softmax(0)


def test_errors_keep_their_types_through_backward():
    with FakeMode():
        x = torch.empty(2, requires_grad=True)
        x.register_hook(lambda gradient: (gradient * x).nonzero())
        with pytest.raises(DataDependentError):
            x.sum().backward()


def test_printing_shows_metadata():
    with FakeMode():
        x = torch.empty(2, 3, requires_grad=True).t()
    assert repr(x) == f"{x}" == "fake float32[3, 2]{strides=[1, 3], requires_grad}"
    assert repr(torch.ones(1)) == "tensor([1.])"


def test_literals_keep_their_values_until_an_unknown_is_written():
    with FakeMode():
        steps = torch.tensor([1.0, 2.0])
        last = steps[1]
        steps += 1
        assert is_fake(steps)
        assert (steps * 2).tolist() == [4, 6]
        assert last.item() == 3
        for unknown in torch.empty_like(steps), torch.rand_like(steps), steps + torch.empty(2):
            with pytest.raises(DataDependentError):
                unknown.tolist()
        steps[0] = torch.empty(())
        with pytest.raises(DataDependentError):
            last.item()
        with pytest.raises(DataDependentError):
            torch.tensor([0.0] * 2000)[0].item()


@pytest.mark.parametrize("options", [{}, {"foreach": True}, {"fused": True}])
def test_a_module_trains_with_adamw(options):
    with FakeMode():
        model = nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.Flatten(), nn.LazyLinear(2))
        model(torch.randn(2, 3, 8, 8))
        optimizer = torch.optim.AdamW(model.parameters(), **options)
        for _ in range(2):
            optimizer.zero_grad()
            model(torch.randn(2, 3, 8, 8)).square().mean().backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
    assert optimizer.state[model[3].weight]["exp_avg"].shape == (2, 288)
    assert all(is_fake(parameter.grad) for parameter in model.parameters())


def test_deepcopy_keeps_layout_and_aliasing():
    with FakeMode():
        base = torch.empty(4, 6)
        whole, column = copy.deepcopy([base, base[:, 1]])
        layer = copy.deepcopy(nn.Linear(2, 3))
    assert (column.stride(), column.storage_offset()) == ((6,), 1)
    assert torch._C._is_alias_of(whole, column)
    assert not torch._C._is_alias_of(whole, base)
    assert is_fake(layer.weight)


def test_legacy_constructors_follow_the_tensor():
    with FakeMode():
        x = torch.empty(2, dtype=torch.half, device="cuda")
        made = [x.new_tensor([1, 2, 3]), x.new(3), x.new([1, 2, 3]), x.new(torch.Size([3]))]
    assert {(is_fake(t), t.shape, t.dtype, t.device) for t in made} == {
        (True, (3,), x.dtype, x.device)
    }


def test_a_dispatch_mode_sees_calls_first():
    class Log(TorchDispatchMode):
        def __torch_dispatch__(self, op, types, args=(), kwargs=None):
            seen.append(str(op))
            return op(*args, **(kwargs or {}))

    seen = []
    with FakeMode(), Log():
        assert is_fake(torch.ones(2).sin())
    assert seen == ["aten.ones.default", "aten.sin.default"]


@torch.library.custom_op("faux_test::widen", mutates_args=())
def widen(x: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    return x.repeat(2).to(dtype)


def test_a_custom_operator_uses_its_fake_kernel_or_a_rule():
    with FakeMode():
        x = torch.empty(3, device="cuda")
        with pytest.raises(UnsupportedOperatorError, match="register_fake"):
            widen(x, torch.half)

        widen.register_fake(lambda x, dtype: x.new_empty(2 * len(x), dtype=dtype))
        result = widen(x, torch.half)
        assert (result.shape, result.dtype, result.device) == ((6,), torch.half, x.device)

        with fauxtensor.register_rule("faux_test::widen", lambda x, _: x.new_empty(1)):
            assert widen(x, torch.half).shape == (1,)

        widen.register_fake(lambda x, _: x.new_empty(torch.library.get_ctx().new_dynamic_size()))
        with pytest.raises(DataDependentError):
            widen(x, torch.half)
