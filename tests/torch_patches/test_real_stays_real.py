"""A mode changes no real tensor or module, and torch is as it was once the mode has ended."""

import copy
import functools
import inspect
import pickle
import subprocess
import sys
import threading

import pytest
import torch
from torch import nn
from torch.utils import data

import fauxtensor
from fauxtensor import DataDependentError, FakeMode, is_fake


def functions():
    found = [torch.Tensor.tolist, torch.Tensor.__repr__, torch.Tensor.data_ptr, torch.save]
    found += [torch.cuda.is_available, torch.cuda.synchronize, nn.Module._apply]
    return found, inspect.signature(torch.save), inspect.getsource(torch.cuda.synchronize)


BEFORE_ANY_MODE = functions()


def test_functions_of_torch_keep_their_identity_signature_and_source():
    with FakeMode():
        assert functions() == BEFORE_ANY_MODE
    assert functions() == BEFORE_ANY_MODE
    assert pickle.loads(pickle.dumps(torch.cuda.is_available)) is torch.cuda.is_available
    assert "use_nested_tensor" not in vars(nn.TransformerEncoder)
    assert type(torch.cuda.default_generators) is tuple


def test_real_code_compiles_after_a_mode():
    def step(x):
        return x + 1 if torch.cuda.is_available() else x - 1

    with FakeMode():
        torch.compile(step, backend="eager", fullgraph=True)(torch.ones(2))
    compiled = torch.compile(step, backend="eager", fullgraph=True)
    assert torch.equal(compiled(torch.ones(2)), step(torch.ones(2)))


@functools.cache
def has_gpu():
    return torch.cuda.is_available()


def test_no_cache_keeps_an_answer_of_fake_cuda():
    with FakeMode():
        assert has_gpu()
    assert has_gpu() == torch.cuda.is_available()


def test_torchscript_keeps_nothing_of_a_mode():
    script = torch.jit.CompilationUnit("def f(x):\n  return x + torch.arange(3)\n").f
    with FakeMode():
        assert [is_fake(script(torch.ones(3))) for _ in range(3)] == [True] * 3
    assert [script(torch.ones(3)).tolist() for _ in range(3)] == [[1, 2, 3]] * 3
    with FakeMode():
        assert script(torch.ones(3)).tolist() == [1, 2, 3]


def test_the_profiler_may_start_and_stop_across_a_mode():
    profiler = torch.profiler.profile()
    with FakeMode():
        profiler.start()
        torch.ones(2).sin()
    assert not is_fake(torch.ones(2))
    with FakeMode():
        profiler.stop()
        assert is_fake(torch.ones(2))
    assert "aten::sin" in {event.name for event in profiler.events()}


def fake_tensors():
    with FakeMode(cuda="volta"):
        while True:
            yield torch.ones(2)


def test_modes_end_in_any_order():
    inner = fake_tensors()
    with FakeMode():
        next(inner)
    assert torch.cuda.get_device_capability() == (7, 0)
    inner.close()
    assert not is_fake(torch.ones(1))
    assert torch.autograd.is_multithreading_enabled()


def test_a_generator_keeps_its_mode_across_inference_mode():
    inner = torch.inference_mode()(fake_tensors)()
    assert is_fake(next(inner)) and is_fake(next(inner))
    inner.close()
    assert not is_fake(torch.ones(1))
    assert torch.autograd.is_multithreading_enabled()


def test_a_mode_ends_on_its_own_thread():
    errors = []

    def end():
        with pytest.raises(RuntimeError, match="thread that started it") as error:
            mode.__exit__(None, None, None)
        errors.append(error)

    with FakeMode() as mode:
        thread = threading.Thread(target=end)
        thread.start()
        thread.join()
        assert errors and is_fake(torch.ones(1))


def test_a_mode_can_be_suspended():
    with FakeMode():
        fake = torch.ones(2)
        with fauxtensor.suspend():
            assert not is_fake(torch.randn(2) + 1)
            assert is_fake(fake + 1)
            with FakeMode():
                assert is_fake(torch.ones(2))
        assert is_fake(torch.ones(2))


class Twice(torch.autograd.Function):
    forward = staticmethod(lambda ctx, x: x * 2)
    backward = staticmethod(lambda ctx, gradient: gradient * 2)


def state_of(module):
    tensors = [*module.parameters(), *module.buffers()]
    assert not any(map(is_fake, tensors))
    return [
        (id(t), t.tolist(), t.dtype, t._version, t.grad_fn, t.grad is None or t.grad.tolist())
        for t in tensors
    ]


def train(model):
    optimizer = torch.optim.AdamW(model.parameters())
    optimizer.zero_grad()
    model(torch.randn(4, 3)).sum().backward()
    assert is_fake(model[0].weight.grad)
    optimizer.step()
    assert len(optimizer.state) == 4


def move_and_train(model):
    model.to("cuda", torch.half)
    model(torch.randn(4, 3, device="cuda", dtype=torch.half)).sum().backward()
    assert model[0].weight.grad.is_cuda


USES = {
    "train": train,
    "move": move_and_train,
    "initialize": lambda model: nn.init.zeros_(model[0].weight),
    "function": lambda model: Twice.apply(model[0].weight).sum().backward(),
    "grad": lambda model: torch.autograd.grad(model(torch.ones(4, 3)).sum(), model[0].weight),
    "history": lambda model: model[1].running_mean.add_(model[0].bias),
    "assign": lambda model: model.load_state_dict(copy.deepcopy(model.state_dict()), assign=True),
    "vmap": lambda model: torch.vmap(torch.Tensor.zero_)(model[1].running_var),
}


@pytest.mark.parametrize("use", USES)
def test_a_real_module_stays_as_it_was(use):
    model = nn.Sequential(nn.Linear(3, 3), nn.BatchNorm1d(3))
    model(torch.randn(4, 3)).square().sum().backward()
    before = state_of(model)
    with FakeMode(allow_real_inputs=True):
        USES[use](model)
    assert state_of(model) == before


REFUSED = {
    "would change the real": lambda real: real.t_(),
    "would change the real float32": lambda real: torch.ones(9, out=real),
    "set_data would replace": lambda real: setattr(real, "data", torch.ones(2, 3)),
    "swap_tensors": lambda real: torch.utils.swap_tensors(real, torch.ones(2, 3)),
    "real storage": lambda real: real.untyped_storage().resize_(0),
    "cannot write": lambda real: real.apply_(abs),
    "set_": lambda real: real.set_(torch.ones(2).untyped_storage()),
}


@pytest.mark.filterwarnings("ignore:An output with one or more elements")
@pytest.mark.parametrize("words", REFUSED)
def test_what_a_real_tensor_cannot_follow_is_refused(words):
    real = -torch.ones(2, 3)
    with FakeMode(allow_real_inputs=True) as mode:
        with pytest.raises(RuntimeError, match=words):
            REFUSED[words](real)
        assert mode.from_tensor(real).shape == (2, 3)
    assert (real.tolist(), real._version) == ([[-1] * 3] * 2, 0)


def test_backward_through_a_real_history_is_refused():
    weight = torch.ones(2, requires_grad=True)
    loss = weight.square().sum()
    with FakeMode(allow_real_inputs=True), pytest.raises(RuntimeError, match="reach the real"):
        loss.backward()
    loss.backward()
    assert weight.grad.tolist() == [2, 2]


def test_the_mode_sees_its_own_writes_to_a_real_tensor():
    step, row = torch.tensor(0), torch.zeros(2)
    with FakeMode(allow_real_inputs=True):
        assert step.add_(1) is step
        row[0] = 5
        assert (step.item(), (torch.ones(2) * step).tolist(), row.tolist()) == (1, [1, 1], [5, 0])
        row.normal_()
        with pytest.raises(DataDependentError):
            row.tolist()
    assert (step.item(), row.tolist()) == (0, [0, 0])


def test_a_real_input_keeps_its_layout_when_its_twin_changes():
    real = torch.zeros(2, 3)
    with FakeMode(allow_real_inputs=True) as mode:
        mode.from_tensor(real).t_()
        assert (real + 1).shape == (2, 3)


def test_a_real_tensor_prints_and_reads_in_a_mode():
    real = torch.arange(3.0)
    text, one = repr(real), real[1]
    with FakeMode():
        assert (repr(real), f"{one:.1f}", real.numpy().sum()) == (text, "1.0", 3)
        blob = pickle.dumps(real)
    assert torch.equal(pickle.loads(blob), real)


def test_random_states_are_real():
    torch.manual_seed(1)
    expected = torch.rand(3)
    torch.manual_seed(1)
    with FakeMode():
        state = torch.get_rng_state()
        assert not is_fake(state)
        torch.manual_seed(2)
        torch.set_rng_state(state.clone())
        with torch.random.fork_rng():
            torch.manual_seed(3)
        with pytest.raises(DataDependentError, match="itself reads"):
            torch.set_rng_state(torch.empty_like(state))
    assert torch.equal(torch.rand(3), expected)


SHUFFLES = {
    "random": lambda: data.RandomSampler(range(3000)),
    "replacement": lambda: data.RandomSampler(range(50), replacement=True),
    "subset": lambda: data.SubsetRandomSampler(range(50)),
    "weighted": lambda: data.WeightedRandomSampler(torch.arange(50.0), 20),
    "distributed": lambda: data.DistributedSampler(range(50), num_replicas=2, rank=1),
    "split": lambda: data.random_split(range(50), [20, 30])[0],
}


@pytest.mark.parametrize("name", SHUFFLES)
def test_shuffles_are_the_real_ones(name):
    torch.manual_seed(0)
    expected = list(SHUFFLES[name]())
    torch.manual_seed(0)
    with FakeMode():
        assert [(index, is_fake(torch.ones(1))) for index in SHUFFLES[name]()] == [
            (index, True) for index in expected
        ]


def test_a_tensor_over_a_buffer_is_real_and_can_only_be_read():
    buffer = bytearray(b"\1\2")
    with FakeMode():
        real = torch.frombuffer(buffer, dtype=torch.uint8)
        assert not is_fake(real)
        assert (real + torch.ones(2)).tolist() == [2, 3]
        with pytest.raises(RuntimeError, match="is real"):
            real.zero_()
    assert buffer == b"\1\2"


def test_meta_tensors_are_left_alone():
    with FakeMode(), fauxtensor.profile() as profile:
        layer = nn.Linear(64, 64, device="meta")
        result = layer(torch.empty(8, 64, device="meta"))
        assert result.is_meta and not is_fake(result)
        assert profile.flops == 0
        assert is_fake(layer.to_empty(device="cuda").weight)


def test_a_diverted_builtin_keeps_its_hash():
    script = (
        "import torch, fauxtensor; known = {torch.tensor, torch.asarray}\n"
        "with fauxtensor.FakeMode(): pass\n"
        "assert torch.tensor in known and torch.asarray in known"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
