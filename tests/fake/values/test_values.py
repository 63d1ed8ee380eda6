import copy
import random

import pytest
import torch
from torch import nn

import fauxtensor
from fauxtensor import DataDependentError, FakeMode

DEVICES = pytest.mark.parametrize("device", ["cpu", "cuda"])

PROGRAMS = {
    "linspace": lambda: torch.linspace(0, 0.3, 7)[2:],
    "arange": lambda: (torch.arange(1, 2000, 3) ** 2 % 7).flip(0).cumsum(0),
    "mask": lambda: torch.ones(64, 4096, dtype=torch.long).bool().all(),
    "causal": lambda: torch.ones(9, 9).tril().sum(1),
    "like": lambda: torch.full_like(torch.empty(3, 2), 2.5) @ torch.eye(2),
    "pad": lambda: nn.functional.pad(torch.arange(4), (1, 2), value=7).repeat(2),
    "sort": lambda: torch.tensor([3, 1, 2]).sort().indices,
    "out": lambda: torch.add(torch.ones(3), 2, out=torch.empty(0)),
    "deepcopy": lambda: copy.deepcopy(torch.arange(6)[1::2]),
    "conj": lambda: torch.tensor([1 + 2j]).conj().imag,
    "bits": lambda: torch.ones(2).view(torch.int32),
    "nonzero": lambda: torch.nonzero(torch.arange(12).view(3, 4) % 5 == 0),
    "masked": lambda: torch.arange(9)[torch.arange(9) % 2 == 1],
    "unique": lambda: (torch.arange(12).view(2, 6) % 3).unique(dim=1),
    "repeats": lambda: torch.arange(3).repeat_interleave(torch.tensor([2, 0, 3])),
    "bincount": lambda: torch.tensor([1, 4, 4]).bincount(),
    "one_hot": lambda: nn.functional.one_hot(torch.arange(3)),
    "equal": lambda: torch.tensor(torch.equal(torch.ones(3), torch.arange(3.0) ** 0)),
}


@DEVICES
@pytest.mark.parametrize("name", PROGRAMS)
def test_what_derives_from_constants_has_its_true_values(name, device):
    with FakeMode(), torch.device(device):
        fake = PROGRAMS[name]()
        assert (fauxtensor.is_fake(fake), fake.device.type) == (True, device)
    assert fake.tolist() == PROGRAMS[name]().tolist()


def writes_through_aliases(seed, device):
    choose = random.Random(seed)
    tensors = [torch.arange(12, device=device), torch.empty(12, dtype=torch.long, device=device)]
    for index in range(12):
        tensors[1][index] = index * index

    def piece():
        return choose.choice(tensors).view(3, 4)[choose.randrange(3)]

    steps = [
        lambda: piece().add_(choose.randrange(5)),
        lambda: piece().fill_(choose.randrange(5)),
        lambda: piece().copy_(piece() * 2),
        lambda: torch.sub(piece().clone(), 1, out=piece()),
        lambda: torch._foreach_add_([piece(), piece()], 1),
        lambda: choose.choice(tensors).data.t().neg_(),
        lambda: tensors.append(choose.choice(tensors).detach()),
        lambda: tensors.append(choose.choice(tensors) - choose.choice(tensors)),
        lambda: piece().sum().item(),
    ]
    for _ in range(60):
        choose.choice(steps)()
    return [tensor.tolist() for tensor in tensors]


@DEVICES
def test_writes_reach_every_alias_and_no_earlier_result(device):
    for seed in range(20):
        with FakeMode():
            fake = writes_through_aliases(seed, device)
        assert fake == writes_through_aliases(seed, "cpu"), seed


@pytest.mark.parametrize(
    "write",
    [
        lambda x: x[1:].add_(torch.randn(2)),
        lambda x: x.data.normal_(),
        lambda x: torch.mul(torch.randn(3), 2, out=x),
        lambda x: x.resize_(5),
        lambda x: nn.functional.batch_norm(torch.randn(4, 3), x, torch.ones(3), training=True),
        lambda x: torch._foreach_mul_([x], [torch.randn(3)]),
    ],
)
def test_an_unknown_write_forgets_the_values(write):
    with FakeMode():
        x = torch.zeros(3)
        alias, before = x[2], x + 1
        write(x)
        assert before.tolist() == [1, 1, 1]
        with pytest.raises(DataDependentError):
            alias.item()


def test_a_counter_stays_known():
    with FakeMode():
        count = torch.zeros((), device="cuda")
        for _ in range(3000):
            count += 1
    assert count.item() == 3000


@DEVICES
def test_a_single_draw_is_the_cpus_own(device):
    def draws():
        torch.manual_seed(7)
        coin = torch.rand([])
        return [coin.item(), torch.randint(9, (1,)).item(), torch.empty(1).normal_().item()]

    with FakeMode(), torch.device(device):
        fake = draws()
    assert fake == draws()


def test_crossref_draws_no_number_twice():
    torch.manual_seed(7)
    with fauxtensor.CrossRefMode():
        checked = torch.rand([]).item()
    torch.manual_seed(7)
    assert checked == torch.rand([]).item()


def test_small_real_inputs_keep_their_values():
    mask = torch.ones(8, 512, dtype=torch.long)
    with FakeMode(allow_real_inputs=True) as mode:
        earlier = mode.from_tensor(mask).cuda()
    mask[0] = 0
    with mode:
        assert (earlier.all().item(), mask.cuda().all().item()) == (True, False)
        mask.add_(1)
        assert mask.cuda().all().item()
    assert not mask.all()


def test_values_do_not_follow_a_later_default_dtype():
    with FakeMode():
        torch.set_default_dtype(torch.float64)
        try:
            thirds = torch.linspace(0, 1, 4) + torch.arange(0.1, 4)
        finally:
            torch.set_default_dtype(torch.float32)
        assert thirds[1].item() == pytest.approx(1 / 3 + 1.1, rel=1e-12)


@pytest.mark.parametrize(
    "compute",
    [
        lambda n: n == 16777216.0,
        lambda n: n / 3,
        lambda n: (n * 1.0).long(),
        lambda n: torch.where(n > 0, n, 0.5),
        lambda n: n.float().sqrt() + n.sum(),
    ],
)
def test_integers_become_fractions_of_the_default_dtype_at_the_call(compute):
    with FakeMode():
        fake = compute(torch.tensor([16777217]))
    torch.set_default_dtype(torch.float64)
    try:
        values = fake.tolist()
    finally:
        torch.set_default_dtype(torch.float32)
    assert values == compute(torch.tensor([16777217])).tolist()


@pytest.mark.filterwarnings("ignore:An output with one or more elements")
def test_an_input_that_is_resized_as_out_loses_its_values():
    with FakeMode():
        x = torch.full((3, 4), 3.0)
        assert torch.cumsum(x, 1, out=x)[0].tolist() == [3, 6, 9, 12]
        with pytest.raises(DataDependentError, match="resized"):
            torch.sum(x, -1, out=x).tolist()


def shifted_labels(device):
    labels = torch.arange(8 * 512, device=device).view(8, 512) % 7 - 1
    shifted = labels.new_empty(labels.shape)
    shifted[:, 1:] = labels[:, :-1].clone()
    shifted[:, 0] = 2
    return shifted.masked_fill_(shifted == -1, 0)


def decoded(device):
    tokens = torch.empty(3, 700, dtype=torch.long, device=device)
    tokens[:, 0] = torch.arange(3)
    for step in range(1, 700):
        tokens[:, step] = (tokens[:, :step].sum(1) * 3 + step) % 11
    return tokens


def interleaved(device):
    x = torch.empty(40, 30, 2, device=device)
    torch.mul(torch.ones(40, 30, device=device), 3, out=x[..., 0])
    x[::2, :, 1].zero_()
    x.transpose(0, 1)[:, 1::2, 1].fill_(4)
    return x


def inverted(device):
    order = torch.arange(600, device=device) * 7 % 600
    inverse = torch.empty_like(order)
    inverse.scatter_(0, order[:200], torch.arange(200, device=device))
    inverse[order[200:400]] = torch.arange(200, 400, device=device)
    return inverse.index_copy_(0, order[400:], torch.arange(400, 600, device=device))


@DEVICES
@pytest.mark.parametrize("fill", [shifted_labels, decoded, interleaved, inverted])
def test_values_survive_filling_piece_by_piece(fill, device):
    with FakeMode():
        fake = fill(device)
    assert fake.tolist() == fill("cpu").tolist()


@pytest.mark.parametrize(
    "write",
    [
        lambda x: x[:, ::2].fill_(1),
        lambda x: x.index_fill_(1, torch.arange(0, 300, 2), 1),
        lambda x: (
            x[:, ::2]
            .fill_(1)
            ._base.index_put_(
                (torch.tensor([0]), torch.tensor([1])), torch.ones(1), accumulate=True
            )
        ),
    ],
)
def test_only_the_pieces_that_were_written_are_known(write):
    with FakeMode():
        x = torch.empty(4, 300)
        write(x)
        assert x[1:, 2::4].sum().item() == 225
        for rest in x, x[0, 1], x[:, :2], x.view(torch.double)[0, 0]:
            with pytest.raises(DataDependentError, match="uninitialized"):
                rest.tolist()


def test_a_permutation_on_the_cpu_is_the_real_one():
    def shuffled():
        return torch.randperm(50, generator=torch.Generator().manual_seed(3)).tolist()

    real = shuffled()
    with FakeMode():
        assert shuffled() == real
        with pytest.raises(DataDependentError, match="draws random"):
            torch.randperm(50, device="cuda").tolist()


@pytest.mark.parametrize("made", [False, True])
@pytest.mark.parametrize("viewed", [False, True])
@pytest.mark.parametrize(
    "view", [torch.detach, lambda x: x.view(torch.int32), lambda x: x.view(torch.double), torch.t]
)
def test_views_have_the_real_inference_state(made, viewed, view):
    def state():
        with torch.inference_mode(made):
            x = torch.ones(4)
        with torch.inference_mode(viewed):
            y = view(x)
        try:
            return y.is_inference(), y.zero_()._version, x.tolist()
        except RuntimeError as error:
            return y.is_inference(), str(error)[:30]

    real = state()
    with FakeMode():
        assert state() == real


@pytest.mark.parametrize("other_is_inference", [False, True])
def test_foreach_counts_writes_to_inference_tensors_as_the_real_kernel_does(other_is_inference):
    def versions():
        with torch.inference_mode():
            x = torch.ones(4)
        with torch.inference_mode(other_is_inference):
            other = torch.ones(4)
        written = [x.detach(), torch.ones(4)]
        with torch.inference_mode():
            torch._foreach_add_(written, 1)
            torch._foreach_add_(written, [other, other])
        return [tensor._version for tensor in written]

    real = versions()
    with FakeMode():
        assert versions() == real


@torch.library.custom_op("faux_test::noise", mutates_args=())
def noise(x: torch.Tensor) -> torch.Tensor:
    return torch.rand_like(x)


noise.register_fake(torch.zeros_like)


def long_chain():
    x = torch.zeros(1000)
    for _ in range(200):
        x = x + 1
    return x


@pytest.mark.parametrize(
    ("make", "origin"),
    [
        (lambda: torch.empty(3), "aten::empty.* uninitialized"),
        (lambda: torch.ones(3) * torch.randn(3).sin(), "aten::randn, which draws"),
        (lambda: torch.zeros(1 << 40), "aten::zeros, whose values would cost too much"),
        (long_chain, "aten::add.Tensor, whose values would cost too much"),
        (lambda: nn.Linear(1, 1).weight, "aten::uniform_|requires a gradient"),
        (lambda: nn.Parameter(torch.ones(8)), "requires a gradient, made by aten::ones"),
        (lambda: noise(torch.ones(3)), "faux_test::noise, of which only metadata"),
        (lambda: torch.ones(3)[torch.tensor([5])], "aten::index.Tensor, which failed"),
    ],
)
def test_the_error_says_where_the_unknown_came_from(make, origin):
    with FakeMode(), pytest.raises(DataDependentError, match=origin):
        (make() * 2).sum().item()


def test_real_weights_get_no_values():
    for weight in nn.Parameter(torch.ones(2)), torch.ones(64, 64):
        with FakeMode() as mode, pytest.raises(DataDependentError, match="a real tensor"):
            mode.from_tensor(weight).detach().sum().item()


def test_a_huge_result_is_not_computed():
    with FakeMode(), pytest.raises(DataDependentError):
        torch.repeat_interleave(torch.tensor([1 << 40]))


def test_with_symbols_an_input_is_only_an_example():
    example = torch.ones(3)
    with FakeMode(symbols=fauxtensor.Symbols()) as mode:
        for x in mode.from_tensor(example), torch.ones(3):
            assert isinstance(x.nonzero().size(0), torch.SymInt)


@DEVICES
@pytest.mark.parametrize(
    ("hint", "length"), [("upper_bound", 12), (5, 5), (99, 12), (lambda size: size.max // 4, 3)]
)
def test_a_hint_chooses_sizes_that_depend_on_unknown_values(device, hint, length):
    with FakeMode(size_hint=hint), torch.device(device):
        x = torch.randn(3, 4, requires_grad=True)
        chosen = x[x > 0]
        chosen.sum().backward()
        assert (chosen.shape, x.nonzero().shape, x.grad.shape) == ((length,), (length, 2), (3, 4))
        assert x[torch.eye(3, 4).bool()].shape == (3,)
        with pytest.raises(DataDependentError):
            chosen[0].item()


def test_a_hint_must_lie_within_the_bounds():
    asked = []

    def too_many(size):
        asked.append((size.op, size.min, size.max))
        return 4

    with FakeMode(size_hint=too_many), pytest.raises(ValueError, match="between 0 and 3"):
        torch.randn(3).nonzero()
    assert asked == [("aten::nonzero", 0, 3)]
    with FakeMode(size_hint="upper_bound"), pytest.raises(DataDependentError, match="size_hint"):
        torch.randint(9, (3,)).bincount()
    with pytest.raises(ValueError, match="size_hint takes"):
        FakeMode(size_hint=-1)


@pytest.mark.parametrize("fused", [False, True])
def test_a_grad_scaler_takes_gradients_for_finite(fused):
    with FakeMode(), torch.device("cuda"):
        layer = nn.Linear(4, 4)
        optimizer = torch.optim.AdamW(layer.parameters(), fused=fused)
        scaler = torch.amp.GradScaler(init_scale=8, growth_interval=2)
        for _ in range(4):
            with torch.autocast("cuda"):
                loss = layer(torch.randn(2, 4)).sum()
            scaler.scale(loss).backward()
            scaler.step(optimizer)
            scaler.update()
        assert (scaler.get_scale(), optimizer.state[layer.bias]["step"].item()) == (32, 4)


def test_one_hot_needs_no_values_given_the_classes():
    with FakeMode():
        assert nn.functional.one_hot(torch.randint(5, (2, 3)), 5).shape == (2, 3, 5)


def test_an_operator_on_numbers_alone_has_a_known_value():
    with FakeMode():
        assert (torch.div(512, 256, rounding_mode="trunc") - 1).item() == 1


def test_a_histogram_of_integers_on_cuda_is_known():
    with FakeMode():
        experts = torch.tensor([0, 3, 3, 1], device="cuda")
        assert experts.histc(bins=4, min=0, max=4).tolist() == [1, 1, 0, 2]
