"""What goes around the dispatcher: storages, pointers and the legacy constructors."""

import copy
import ctypes

import numpy as np
import pytest
import torch

from fauxtensor import DataDependentError, FakeMode, is_fake

pytestmark = pytest.mark.filterwarnings("ignore:TypedStorage is deprecated")


class Own(torch.Tensor):
    def new_empty(self, sizes):
        return super().new_empty(sizes).as_subclass(Own)


def shown(value):
    if isinstance(value, torch.Tensor):
        return type(value), value.dtype, value.shape
    return (type(value), value.nbytes()) if torch.is_storage(value) else value


QUESTIONS = [
    "x.is_shared(), x.share_memory_().is_shared(), x[1].is_shared()",
    "x.untyped_storage().clone(), copy.deepcopy(x.untyped_storage()), x.untyped_storage().new()",
    "x.untyped_storage().resize_(0), x.untyped_storage().resize_(64), x",
    "x.untyped_storage()[4:12], x.untyped_storage()[7], x.storage()[3], x.storage().double()",
    "x.untyped_storage().copy_(x.flip(0).untyped_storage()), x.tolist()",
    "x.untyped_storage().fill_(0), x.tolist()",
    "x.data_ptr() == x[0].data_ptr(), x[1].data_ptr() - x.data_ptr(), x[1].data_ptr() % 16",
    "x.data_ptr() == x.clone().data_ptr(), x[:0].clone().data_ptr(), x.data_ptr() != 0",
    "len({x.data_ptr(), x.t().data_ptr(), x.untyped_storage().data_ptr()}),",
    "x.new(np.int64(5)), x.new(np.int64(2), 3), x.new(size=(2, 3)), x.new(), x.new(np.ones(3))",
    "x.new(x), x.new(x.storage()), x.new([1, 2]), x.new(x.shape), x.new_tensor([1])",
    "isinstance(x, torch.FloatTensor), isinstance(x.byte(), torch.ByteTensor)",
    "isinstance(x, torch.LongTensor), isinstance(x, torch.cuda.FloatTensor)",
    "f'{x[1, 1]}', f'{x[1, 1]:.2f}', x[[1, 0]]",
    "copy.deepcopy(x.as_subclass(Own)), copy.copy(x), x.as_subclass(Own).tolist()",
]


@pytest.mark.parametrize("question", QUESTIONS)
def test_the_answer_is_the_real_one_inside_and_outside_a_mode(question):
    def ask(x):
        names = {"x": x, "torch": torch, "np": np, "copy": copy, "Own": Own}
        return [shown(answer) for answer in eval(question, names)]

    def make():
        return torch.arange(4.0).view(2, 2).clone()

    with FakeMode():
        inside, kept = ask(make()), make()
    assert inside == ask(kept) == ask(make())


def test_storages_allocate_nothing():
    with FakeMode():
        storage = torch.UntypedStorage(1 << 50, device="cuda")
    tensor = storage.cpu().clone()
    assert repr(tensor) == f"[fake storage of {1 << 50} bytes on cpu]"


def test_reading_through_a_pointer_is_an_error():
    with FakeMode():
        x = torch.ones(4)
    with pytest.raises(ctypes.ArgumentError, match="no data"):
        ctypes.string_at(x.data_ptr(), 4)
    real = torch.zeros(4)
    with pytest.raises(DataDependentError):
        real.untyped_storage().copy_(x.untyped_storage())
    with pytest.raises(RuntimeError, match="fake storage"):
        real.set_(x.untyped_storage())
    assert real.tolist() == [0] * 4


def test_a_list_of_fake_cuda_scalars_makes_a_tensor():
    with FakeMode():
        assert torch.tensor([torch.ones((), device="cuda")] * 2).tolist() == [1, 1]


def test_fake_cuda_tensors_convert_outside_a_mode():
    with FakeMode():
        x = torch.ones(2)
    results = [x.cuda(), x.to("cuda").new_zeros(2), torch.ones_like(x.cuda())]
    assert all(is_fake(each) and each.is_cuda for each in results)


def test_a_tensor_on_a_real_storage_knows_its_values():
    with FakeMode():
        storage = torch.UntypedStorage.from_buffer(b"abc", dtype=torch.uint8)
        assert torch.empty(0, dtype=torch.uint8).set_(storage).tolist() == [97, 98, 99]
