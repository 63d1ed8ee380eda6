"""Sparse tensors against the real kernels, and the layouts that are refused."""

from collections.abc import Callable

import pytest
import torch

from fauxtensor import (
    CrossRefMode,
    DataDependentError,
    FakeMode,
    UnsupportedOperatorError,
    is_fake,
)

pytestmark = pytest.mark.filterwarnings("ignore:Sparse")

Tensor = torch.Tensor
Case = Callable[[Tensor], object]
DEVICES = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]
LAYOUTS = ["coo", "uncoalesced", "empty", "hybrid", "csr", "csr32", "csc", "bsr"]


def make(kind: str, device: str = "cpu") -> Tensor:
    """A 4 by 6 tensor, made as users make one. It is fake inside a mode."""

    def index(values: list, dtype: torch.dtype = torch.int64) -> Tensor:
        return torch.tensor(values, dtype=dtype, device=device)

    def values(*sizes: int) -> Tensor:
        return torch.ones(sizes, device=device)

    size = (4, 6)
    match kind:
        case "coo" | "uncoalesced":
            indices = index([[0, 1, 3], [2, 0, 3]])
            return torch.sparse_coo_tensor(indices, values(3), size, is_coalesced=kind == "coo")
        case "empty":
            return torch.zeros(size, layout=torch.sparse_coo, device=device)
        case "hybrid":
            return torch.sparse_coo_tensor(index([[0, 2]]), values(2, 6), size, is_coalesced=True)
        case "csr" | "csr32":
            dtype = torch.int32 if kind == "csr32" else torch.int64
            rows, columns = index([0, 1, 2, 2, 3], dtype), index([2, 0, 3], dtype)
            return torch.sparse_csr_tensor(rows, columns, values(3), size)
        case "csc":
            columns = index([0, 1, 1, 2, 3, 3, 3])
            return torch.sparse_csc_tensor(columns, index([1, 0, 3]), values(3), size)
        case _:
            return torch.sparse_bsr_tensor(index([0, 1, 2]), index([1, 0]), values(2, 2, 2), size)


def dense(like: Tensor, *sizes: int, dtype: torch.dtype | None = None) -> Tensor:
    return torch.ones(sizes, dtype=dtype or like.dtype, device=like.device)


def members(tensor: Tensor) -> list[Tensor]:
    if tensor.is_sparse:
        return [tensor._indices(), tensor._values()]
    if tensor.layout in (torch.sparse_csr, torch.sparse_bsr):
        return [tensor.crow_indices(), tensor.col_indices(), tensor.values()]
    return [tensor.ccol_indices(), tensor.row_indices(), tensor.values()]


def aliases(first: Tensor, second: Tensor) -> bool:
    return first.untyped_storage()._cdata == second.untyped_storage()._cdata


def summary(value: object) -> object:
    if not isinstance(value, Tensor):
        return value
    common = (value.layout, value.dtype, value.device, value.shape)
    if value.layout == torch.strided:
        return *common, value.stride()
    dims = (value.sparse_dim(), value.dense_dim(), value._nnz())
    coalesced = value.is_sparse and value.is_coalesced()
    return *common, dims, coalesced, [summary(member) for member in members(value)]


def outcome(case: Case, kind: str, device: str) -> object:
    tensor = make(kind, device)
    try:
        result = case(tensor)
    except (DataDependentError, UnsupportedOperatorError) as error:
        return type(error)
    except (RuntimeError, IndexError, ValueError) as error:
        return type(error).__name__
    assert not isinstance(result, Tensor) or is_fake(result) == is_fake(tensor)
    return summary(result)


def gradient(sparse: Tensor) -> Tensor | None:
    weight = dense(sparse, 6, 2).requires_grad_()
    torch.mm(sparse, weight).sum().backward()
    return weight.grad


CASES: dict[str, Case] = {
    "itself": lambda s: s,
    "indices": lambda s: s.indices(),
    "values": lambda s: s.values(),
    "crow_indices": lambda s: s.crow_indices(),
    "clone": lambda s: s.clone(),
    "detach": lambda s: s.detach(),
    "to_double": lambda s: s.double(),
    "to_cpu": lambda s: s.cpu(),
    "empty_like": torch.empty_like,
    "zeros_like": torch.zeros_like,
    "empty": lambda s: torch.empty(4, 6, layout=s.layout, device=s.device),
    "zero_": lambda s: s.zero_(),
    "to_dense": lambda s: s.to_dense(),
    "to_coo": lambda s: s.to_sparse(),
    "to_csr": lambda s: s.to_sparse_csr(),
    "to_csc": lambda s: None if s.is_sparse else s.to_sparse_csc(),
    "coalesce": lambda s: s.coalesce(),
    "t": lambda s: s.t(),
    "unsqueeze": lambda s: s.unsqueeze(0) if s.is_sparse else None,
    "neg": torch.neg,
    "neg_": lambda s: s.neg_(),
    "relu": torch.relu,
    "sqrt_of_integers": lambda s: s.long().sqrt(),
    "isnan": torch.isnan,
    "pow": lambda s: s.pow(2) if s.is_sparse else None,
    "mul_number": lambda s: s * 2,
    "mul_number_": lambda s: s.mul_(2),
    "mul_promotes": lambda s: s.long() * 0.5,
    "mul_cannot_cast": lambda s: s.long().mul_(0.5),
    "mul_dense": lambda s: s * dense(s, 4, 6) if s.is_sparse else None,
    "mul_row": lambda s: dense(s, 6) * s if s.is_sparse else None,
    "mul_wrong_size": lambda s: s * dense(s, 5),
    "div_number": lambda s: s / 2 if s.is_sparse else None,
    "add_to_dense": lambda s: dense(s, 6, 4, dtype=torch.double).t() + s,
    "add_to_dense_": lambda s: dense(s, 6, 4).t().add_(s, alpha=2),
    "add_dense": lambda s: s + dense(s, 4, 6),
    "add_wrong_size": lambda s: dense(s, 4, 5) + s,
    "add_cannot_cast": lambda s: dense(s, 4, 6, dtype=torch.long).add_(s),
    "sum": lambda s: s.sum(),
    "sum_as_double": lambda s: s.sum(dtype=torch.double),
    "mask": lambda s: dense(s, 4, 6, dtype=torch.double).sparse_mask(s),
    "mask_wrong_size": lambda s: dense(s, 4, 5).sparse_mask(s),
}
PRODUCTS: dict[str, Case] = {
    "mm": lambda s: s @ dense(s, 6, 2),
    "mm_dense_first": lambda s: dense(s, 2, 4) @ s,
    "mm_half": lambda s: s.half() @ dense(s, 6, 2).half(),
    "mm_integers": lambda s: s.long() @ dense(s, 6, 2).long(),
    "mm_wrong_size": lambda s: s @ dense(s, 5, 2),
    "mm_wrong_dtype": lambda s: s @ dense(s, 6, 2).double(),
    "mm_gradient": gradient,
    "sparse_mm": lambda s: torch.sparse.mm(s, dense(s, 6, 2)),
    "mv": lambda s: s @ dense(s, 6),
    "mv_wrong_size": lambda s: s @ dense(s, 5),
    "addmm": lambda s: torch.addmm(dense(s, 2), s, dense(s, 6, 2)),
    "addmm_wrong_size": lambda s: torch.addmm(dense(s, 3), s, dense(s, 6, 2)),
}
# These coalesce first, which leaves an unknown number of elements.
NEED_COALESCED = {"coalesce", "to_csr", "relu", "sqrt_of_integers", "isnan", "pow"}
PAIRS = [(name, kind) for name in CASES for kind in LAYOUTS] + [
    (name, kind) for name in PRODUCTS for kind in LAYOUTS if kind != "bsr"
]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("name", "kind"), PAIRS)
def test_agrees_with_real(name: str, kind: str, device: str) -> None:
    case = (CASES | PRODUCTS)[name]
    with CrossRefMode(keep_going=True) as crossref:
        real = outcome(case, kind, device)
    assert crossref.report.ok, str(crossref.report)
    with FakeMode():
        fake = outcome(case, kind, device)
    declines = kind == "uncoalesced" and name in NEED_COALESCED
    assert fake == (DataDependentError if declines else real), (fake, real)


@pytest.mark.parametrize(
    ("name", "kind", "error"),
    [
        ("add_to_dense_", "uncoalesced", "RuntimeError"),
        ("add_to_dense_", "coo", None),
        ("add_cannot_cast", "empty", None),
        ("mm_integers", "csr", "RuntimeError"),
    ],
)
def test_fails_as_on_a_real_gpu_where_the_cpu_differs(name, kind, error):
    with FakeMode():
        result = outcome((CASES | PRODUCTS)[name], kind, "cuda")
    assert (result if isinstance(result, str | type) else None) == error


@pytest.mark.parametrize("kind", LAYOUTS)
def test_stays_on_its_fake_gpu(kind: str) -> None:
    with FakeMode():
        tensor = make(kind, "cuda:1")
        moved = make(kind).to("cuda:1")
    for result in (tensor, moved, tensor.clone(), tensor.detach(), tensor * 2):
        assert {t.device for t in [result, *members(result)]} == {torch.device("cuda:1")}
    assert tensor.to_dense().device == torch.device("cuda:1")


@pytest.mark.parametrize("kind", LAYOUTS)
def test_from_tensor_keeps_metadata_and_aliasing(kind: str) -> None:
    real = make(kind)
    values = members(real)[-1]
    mode = FakeMode()
    fake = mode.from_tensor(real)
    assert is_fake(fake)
    assert mode.from_tensor(real) is fake
    assert summary(fake) == summary(real)
    assert aliases(members(fake)[-1], mode.from_tensor(values))


def test_from_tensor_keeps_autograd_state() -> None:
    leaf = make("coo").requires_grad_()
    mode = FakeMode()
    assert mode.from_tensor(leaf).is_leaf
    assert mode.from_tensor(leaf).requires_grad
    assert not mode.from_tensor(leaf * 2).is_leaf


def test_constructor_shares_its_values() -> None:
    with FakeMode():
        values = torch.ones(3)
        tensor = torch.sparse_coo_tensor(torch.zeros(2, 3, dtype=torch.long), values, (4, 6))
        assert aliases(tensor._values(), values)
        assert not aliases(tensor.clone()._values(), values)
        with pytest.raises(RuntimeError, match="nnz"):
            torch.sparse_coo_tensor(torch.zeros(2, 4, dtype=torch.long), values, (4, 6))


def test_prints_metadata() -> None:
    with FakeMode():
        assert repr(make("coo")) == (
            "fake sparse_coo float32[4, 6]{nnz=3, sparse_dim=2, dense_dim=0, coalesced}"
        )


def test_crossref_checks_sparse_calls() -> None:
    tensor = make("coo")
    with CrossRefMode() as crossref:
        tensor.clone()
    assert crossref.report.checked == 1


def train_embedding(device: str) -> object:
    embedding = torch.nn.Embedding(10, 4, sparse=True, device=device)
    optimizer = torch.optim.SGD(embedding.parameters(), lr=0.1)
    embedding(torch.zeros(2, 3, dtype=torch.long, device=device)).sum().backward()
    optimizer.step()
    return summary(embedding.weight.grad.cpu())


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_embedding_trains(device: str) -> None:
    with CrossRefMode():
        real = train_embedding("cpu")
    with FakeMode():
        assert train_embedding(device) == real


@pytest.mark.parametrize(
    "call",
    [
        lambda: torch.ones(2, 2).to_sparse(),
        lambda: torch.ones(2, 2).to_sparse(layout=torch.sparse_csr),
        lambda: torch.ones(2, 2).to_sparse_csr(),
        lambda: make("coo") + make("coo"),
        lambda: make("csr") + make("csr"),
        lambda: make("coo") * make("coo"),
        lambda: make("coo") @ make("coo").t(),
        lambda: make("csr") @ make("csr").t(),
        lambda: torch.sparse_coo_tensor(torch.empty(2, 3, dtype=torch.long), torch.ones(3)),
        lambda: torch.sparse_csr_tensor(*(torch.empty_like(t) for t in members(make("csr")))),
    ],
)
def test_never_guesses(call: Callable[[], object]) -> None:
    with FakeMode(), pytest.raises(DataDependentError):
        call()


@pytest.mark.parametrize(
    ("layout", "call"),
    [
        ("sparse", lambda x: torch.sparse.softmax(make("coo"), 0)),
        ("sparse", lambda x: make("coo").cos()),
        ("mkldnn", lambda x: x.to_mkldnn()),
        ("mkldnn", lambda x: torch.empty(2, layout=torch._mkldnn)),
        ("quantized", lambda x: torch.quantize_per_tensor(x, 0.1, 0, torch.qint8)),
        ("quantized", lambda x: torch.empty(2, dtype=torch.qint8)),
        ("quantized", lambda x: torch._empty_affine_quantized([2], dtype=torch.qint8)),
        ("nested", lambda x: torch._nested_tensor_from_mask(x, x[..., 0].bool())),
        ("nested", lambda x: torch._nested_tensor_from_tensor_list([x, x])),
    ],
)
def test_refuses_by_name(layout: str, call: Case) -> None:
    with FakeMode(), pytest.raises(UnsupportedOperatorError, match=f"{layout} tensors"):
        call(torch.ones(2, 3, 4))
