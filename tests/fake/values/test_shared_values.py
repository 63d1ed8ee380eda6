"""Known values beside the arrays, real tensors and threads that also write to them."""

import threading

import numpy as np
import pytest
import torch

from fauxtensor import DataDependentError, FakeMode


def through_its_array():
    x = torch.zeros(2, 3)
    earlier, array = x + 1, x.t()[1:].numpy()
    array[0] = 5
    later = x * 2
    x.add_(1)
    array[1, 1] += 3
    return earlier, later, x, array


def through_an_array_that_has_ended():
    x = torch.arange(4)
    np.asarray(x)[1:3] = 9
    return (x.mul_(2),)


def through_a_tensor_of_its_array():
    x = torch.arange(4)
    again = torch.from_numpy(x[1:].numpy())
    again.neg_()
    x[3] = 7
    return x, again


def through_the_array_of_a_literal():
    array = np.arange(3)
    tensors = torch.from_numpy(array), torch.as_tensor(array)[1:], torch.tensor(array)
    earlier = tensors[0].clone()
    array[2] = 8
    return *tensors, earlier, tensors[0].nonzero()


def with_a_forced_copy():
    x = torch.tensor([1 + 2j]).conj()
    array = x.numpy(force=True)
    array[0] = 0
    return x, array


@pytest.mark.parametrize(
    "program",
    [
        through_its_array,
        through_an_array_that_has_ended,
        through_a_tensor_of_its_array,
        through_the_array_of_a_literal,
        with_a_forced_copy,
    ],
)
def test_writes_pass_between_tensors_and_arrays(program):
    with FakeMode():
        fake = [each.tolist() for each in program()]
    assert fake == [each.tolist() for each in program()]


def test_an_array_never_shows_old_values():
    with FakeMode():
        x = torch.zeros(3)
        array = x.numpy()
        with pytest.raises(DataDependentError, match="shares its memory with a NumPy array"):
            x.normal_()
        assert x.tolist() == array.tolist() == [0, 0, 0]
        del array
        with pytest.raises(DataDependentError, match="draws random"):
            x.normal_().tolist()


def test_numpy_refuses_what_torch_refuses():
    with FakeMode():
        with pytest.raises(TypeError, match="cuda"):
            torch.ones(2, device="cuda").numpy()
        with pytest.raises(RuntimeError, match="requires grad"):
            torch.tensor([1.0], requires_grad=True).numpy()
        assert torch.ones(2, device="cuda").numpy(force=True).tolist() == [1, 1]


def test_a_users_array_is_never_written_to():
    array = np.zeros(3)
    with FakeMode():
        first, second = torch.from_numpy(array), torch.from_numpy(array[1:])
        assert (first.add_(1).tolist(), array.tolist()) == ([1, 1, 1], [0, 0, 0])
        assert not first.numpy().flags.writeable
        for missed_the_write in second, torch.from_numpy(array):
            with pytest.raises(DataDependentError, match="cannot follow"):
                missed_the_write.tolist()
        array[0] = 5
        with pytest.raises(DataDependentError, match="cannot follow"):
            first.tolist()


@pytest.mark.parametrize(
    "write",
    [lambda real: real.add_(1), lambda real: real.numpy().fill(1), lambda r: r.data.fill_(1)],
)
def test_a_twin_follows_its_real_tensor(write):
    real = torch.zeros(4, dtype=torch.long)
    with FakeMode() as mode:
        view = mode.from_tensor(real)[2:]
        earlier = view * 1
    write(real)
    assert (view.tolist(), earlier.tolist()) == ([1, 1], [0, 0])


def test_a_twin_forgets_a_write_that_it_came_too_late_to_see():
    changed, unchanged = torch.zeros(2), torch.zeros(2)
    with FakeMode() as mode:
        twins = mode.from_tensor(changed), mode.from_tensor(unchanged)
    changed.add_(1)
    del changed, unchanged
    assert twins[1].tolist() == [0, 0]
    with pytest.raises(DataDependentError, match="cannot follow"):
        twins[0].tolist()


@pytest.mark.parametrize(
    "write", [lambda view: view.add_(1), lambda view: torch._foreach_add_([view[:1], view[1:]], 1)]
)
@pytest.mark.parametrize("width", [2, 500])
def test_threads_that_write_to_views_lose_no_write(write, width):
    mode = FakeMode()
    with mode:
        x = torch.zeros(4, width)
        views = x.unbind()

    def work(view):
        with mode:
            for _ in range(1500):
                write(view)

    threads = [threading.Thread(target=work, args=(view,)) for view in views]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert x.unique().tolist() == [1500]
