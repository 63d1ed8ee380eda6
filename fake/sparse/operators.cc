#include "fake/sparse/operators.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include "ATen/ExpandUtils.h"
#include "ATen/ops/_sparse_compressed_tensor_unsafe.h"
#include "ATen/ops/_sparse_coo_tensor_unsafe.h"
#include "ATen/ops/copy_sparse_to_sparse.h"
#include "ATen/ops/result_type.h"
#include "absl/strings/strip.h"
#include "base/check.h"
#include "c10/util/accumulate.h"
#include "fake/dispatch/thread_caller.h"
#include "fake/sparse/sparse_tensor.h"
#include "meta_kernels/core/dtypes.h"
#include "meta_kernels/core/validate.h"

namespace faux::internal {
namespace {

using at::Tensor;

// Each stands for all its overloads, and for its in-place form.
constexpr std::string_view kStructural[] = {
    // Construction and copies.
    "_sparse_coo_tensor_with_dims", "_sparse_coo_tensor_with_dims_and_tensors",
    "clone", "copy", "copy_sparse_to_sparse", "empty", "empty_like", "fill",
    "ones_like", "resize_as_sparse", "sparse_resize", "sparse_resize_and_clear",
    "zero", "zeros",
    // Metadata and members.
    "_coalesced", "_dimI", "_dimV", "_indices", "_nnz", "_values",
    "ccol_indices", "col_indices", "crow_indices", "dense_dim", "indices",
    "is_coalesced", "is_pinned", "row_indices", "sparse_dim", "values",
    // Conversions and shapes.
    "_to_dense", "_to_sparse", "_to_sparse_csc", "_to_sparse_csr", "unsqueeze",
    // Functions that keep zero.
    "_conj_physical", "abs", "angle", "asin", "asinh", "atan", "atanh", "ceil",
    "conj_physical", "deg2rad", "erf", "erfinv", "expm1", "floor", "frac",
    "isinf", "isnan", "isneginf", "isposinf", "log1p", "nan_to_num", "neg",
    "pow", "rad2deg", "relu", "round", "sgn", "sign", "signbit", "sin", "sinh",
    "sqrt", "tan", "tanh", "threshold_backward", "trunc",
    // Arithmetic. The overloads that do the work have rules.
    "add", "div", "mm", "mul", "mv", "sub", "sum"};

bool IsStrided(const Tensor& tensor) { return tensor.layout() == at::kStrided; }

bool IsBlocked(const Tensor& tensor) {
  return tensor.layout() == at::kSparseBsr || tensor.layout() == at::kSparseBsc;
}

Options OptionsOf(const Tensor& tensor, Dtype dtype) {
  return {dtype, tensor.device()};
}

void CheckOneDevice(Values arguments) {
  const c10::Device device = arguments.back().isTensor()
                                 ? arguments.back().toTensor().device()
                                 : arguments.front().toTensor().device();
  ForEachTensor(arguments, [&](const Tensor& tensor) {
    FAUX_CHECK(tensor.device() == device,
               "tensors must be on one device, but are on ", device, " and ",
               tensor.device());
  });
}

// Returns the dtype that the kernel computes in.
Dtype CheckCastsTo(const Tensor& out, const Tensor& self, const Tensor& other) {
  const Dtype common = at::result_type(self, other);
  FAUX_CHECK(c10::canCast(common, out.scalar_type()), "a result of ",
             DtypeName(common), " cannot be cast to out, which is ",
             DtypeName(out.scalar_type()));
  return common;
}

Tensor NnzDependsOnIndices(Values /*arguments*/) {
  ThrowDataDependent(
      {"the nnz of the sparse result depends on the values of indices"});
}

// A COO tensor like `like` with up to `most` elements, if the mode chooses how
// many.
Tensor WithChosenNnz(const Tensor& like, int64_t most) {
  const std::optional<Size> nnz =
      ThreadCaller().ChooseSize({.low = 1, .high = most});
  if (!nnz) return NnzDependsOnIndices({});
  std::vector<int64_t> sizes = like._values().sizes().vec();
  sizes[0] = nnz->value();
  return at::_sparse_coo_tensor_unsafe(
      like._indices().new_empty({like.sparse_dim(), sizes[0]}),
      like._values().new_empty(sizes), like.sizes(), like.options());
}

Tensor Coalesce(Values arguments) {
  const Tensor& self = arguments[0].toTensor();
  if (self.is_coalesced()) return self;
  if (self._nnz() >= 2)
    return WithChosenNnz(self, self._nnz())._coalesced_(true);
  return self.clone()._coalesced_(true);
}

// The real kernel coalesces first, which does not change the result.
Tensor Sum(Values arguments) {
  const Tensor& self = arguments[0].toTensor();
  if (!self.is_sparse()) return {};
  return self._values().sum(arguments[1].toOptional<Dtype>());
}

Tensor AddSparseToSparse(Values arguments) {
  const Tensor& self = arguments[0].toTensor();
  const Tensor& other = arguments[1].toTensor();
  Tensor out = arguments[3].toTensor();
  const bool by_columns =
      self.layout() == c10::kSparseCsc || self.layout() == c10::kSparseBsc;
  FAUX_CHECK(!by_columns || self.is_cuda() || self.is_same(other), "two ",
             self.layout(), " tensors cannot be added; convert them");
  if (!self.is_sparse() || !other.is_sparse() || !out.is_sparse())
    return NnzDependsOnIndices(arguments);
  if (other._nnz() == 0) return at::copy_sparse_to_sparse_(out, self);
  const Tensor sum = WithChosenNnz(self, self._nnz() + other._nnz());
  SetCooMembers(out, self.sizes(), sum._indices(),
                sum._values().to(out.scalar_type()));
  return out._coalesced_(false);
}

Tensor AddOut(Values arguments) {
  const Tensor& self = arguments[0].toTensor();
  const Tensor& other = arguments[1].toTensor();
  const Tensor& out = arguments[3].toTensor();
  FAUX_CHECK(!self.is_sparse() || !IsStrided(other),
             "a dense tensor cannot be added to a COO one; swap the operands");
  CheckOneDevice(arguments);
  FAUX_CHECK(self.sizes() == other.sizes(), "self has sizes ", self.sizes(),
             " but other has ", other.sizes());
  const bool adds_coo_on_cuda =
      self.is_cuda() && IsStrided(self) && IsStrided(out) && other.is_sparse();
  if (adds_coo_on_cuda && other._nnz() == 0) return out.resize_(self.sizes());
  const Dtype common = CheckCastsTo(out, self, other);
  if (!IsStrided(self) && !IsStrided(other)) {
    return AddSparseToSparse(arguments);
  }
  const Tensor& sparse = IsStrided(self) ? other : self;
  FAUX_CHECK(IsStrided(out) && !IsStrided(sparse),
             "out must be dense if, and only if, an operand is");
  FAUX_CHECK(!IsBlocked(sparse), "blocked layouts cannot be added to dense");
  FAUX_CHECK(sparse.is_sparse() || out.is_contiguous(),
             "out must be contiguous");
  CheckKernelDtype(OptionsOf(out, common), kNumbers | kBool | kComplexHalf);
  out.resize_(self.sizes());
  // CUDA adds uncoalesced values to the rows of a view, which may not exist.
  if (adds_coo_on_cuda && !other.is_coalesced() &&
      out.scalar_type() == common) {
    const c10::IntArrayRef sizes = self.sizes();
    out.view({c10::multiply_integers(sizes.slice(0, other.sparse_dim())),
              c10::multiply_integers(sizes.slice(other.sparse_dim()))});
  }
  return out;
}

// The elements of `dense` at the indices of `sparse`, as far as it has them.
Tensor AtIndices(const Tensor& dense, const Tensor& sparse) {
  if (dense.dim() <= sparse.dense_dim()) return dense;
  const int64_t first = sparse.dim() - dense.dim();
  c10::List<std::optional<Tensor>> indices;
  for (int64_t dim = first; dim < sparse.sparse_dim(); ++dim) {
    indices.push_back(sparse._indices().select(0, dim));
  }
  return dense.expand(sparse.sizes().slice(first)).index(indices);
}

Tensor MulOut(Values arguments) {
  const Tensor& out = arguments[2].toTensor();
  Tensor sparse = arguments[0].toTensor();
  Tensor dense = arguments[1].toTensor();
  if (IsStrided(sparse)) std::swap(sparse, dense);
  if (!sparse.is_sparse() && !IsStrided(sparse)) return {};
  const at::DimVector sizes =
      at::infer_size_dimvector(sparse.sizes(), dense.sizes());
  if (!IsStrided(dense)) return NnzDependsOnIndices(arguments);
  FAUX_CHECK(sparse.is_sparse() && out.is_sparse(),
             "out must be sparse if, and only if, an operand is");
  if (dense.dim() > 0 || !dense.is_cpu()) CheckOneDevice(arguments);
  if (sparse.sizes() != c10::IntArrayRef(sizes)) {
    ThrowUnsupported({"a sparse operand cannot be broadcast"});
  }
  if (sparse._nnz() == 0 || sparse.numel() == 0) {
    out.sparse_resize_and_clear_(sizes, sparse.sparse_dim(),
                                 sparse.dense_dim());
    return out._coalesced_(true);
  }
  CheckCastsTo(out, sparse, dense);
  const Tensor values =
      AtIndices(dense, sparse).mul(sparse._values()).to(out.scalar_type());
  const Tensor indices = sparse._indices().clone();
  SetCooMembers(out, sizes, indices, values);
  return out._coalesced_(sparse.is_coalesced());
}

// Kernels that pass through coordinates keep their second row as plain indices.
Tensor PlainIndicesLike(const Tensor& plain, Dtype dtype) {
  return plain.new_empty({2, plain.numel()}, dtype)
      .select(0, 1)
      .view(plain.sizes());
}

// Between CSR and CSC, which only reorders the elements.
template <at::Layout kFrom, at::Layout kTo>
Tensor CompressOtherDim(Values arguments) {
  const Tensor& self = arguments[0].toTensor();
  if (self.layout() != kFrom || !arguments[1].isNone()) return {};
  const Members like = MembersOf(self);
  if (like[0].dim() > 1) {
    ThrowUnsupported({"a batch cannot be converted between CSR and CSC"});
  }
  return at::_sparse_compressed_tensor_unsafe(
      like[0].new_empty({self.size(kTo == at::kSparseCsr ? 0 : 1) + 1}),
      PlainIndicesLike(like[1], like[1].scalar_type()),
      like[2].new_empty(like[2].sizes()), self.sizes(),
      self.options().layout(kTo));
}

Tensor SparseMask(Values arguments) {
  const Tensor& self = arguments[0].toTensor();
  const Tensor& mask = arguments[1].toTensor();
  FAUX_CHECK(self.sizes() == mask.sizes(), "self has sizes ", self.sizes(),
             " but mask has ", mask.sizes());
  if (!IsStrided(self)) ThrowUnsupported({"self must be dense, not sparse"});
  if (mask.is_sparse() || mask.numel() == 0 || mask._nnz() == 0) return {};
  CheckOneDevice(arguments);
  const Members like = MembersOf(mask);
  return at::_sparse_compressed_tensor_unsafe(
      self.new_empty(like[0].sizes(), kLong), PlainIndicesLike(like[1], kLong),
      self.new_empty(like[2].sizes()), mask.sizes(),
      self.options().layout(mask.layout()));
}

// Checks self + left @ right, of which one factor is sparse. Returns its sizes.
at::DimVector CheckProduct(Values arguments, int64_t right_rank) {
  const Tensor& self = arguments[0].toTensor();
  const Tensor& left = arguments[1].toTensor();
  const Tensor& right = arguments[2].toTensor();
  if (!IsStrided(left) && !IsStrided(right) && !IsStrided(self)) {
    NnzDependsOnIndices(arguments);
  }
  const Tensor& sparse = IsStrided(left) ? right : left;
  if (!IsStrided(self) || IsStrided(left) == IsStrided(right) ||
      IsBlocked(sparse)) {
    ThrowUnsupported(
        {"one factor must be sparse COO, CSR or CSC, and all "
         "other tensors dense"});
  }
  FAUX_CHECK(!right.is_sparse(), "only the first factor can be COO");
  CheckOneDevice(arguments);
  FAUX_CHECK(left.dim() == 2 && right.dim() == right_rank &&
                 sparse.dense_dim() == 0 && left.size(1) == right.size(0),
             "cannot multiply sizes ", left.sizes(), " and ", right.sizes());
  at::DimVector sizes(right.sizes());
  sizes[0] = left.size(0);
  FAUX_CHECK(at::is_expandable_to(self.sizes(), sizes), "self with sizes ",
             self.sizes(), " does not expand to ", c10::IntArrayRef(sizes));
  if (sparse._nnz() == 0) return sizes;
  FAUX_CHECK(left.dtype() == right.dtype() && self.dtype() == left.dtype(),
             "self and both factors must have one dtype");
  constexpr DtypeSet kBlas = kFullFloats | kComplex;
  FAUX_CHECK(!sparse.is_cuda() || sparse.is_sparse() ||
                 (kBlas | kHalfFloats | Dtype::Char | Dtype::Int)
                     .has(left.scalar_type()),
             "cuSPARSE has no matrices of ", DtypeName(left.scalar_type()));
  CheckKernelDtype(OptionsOf(left, left.scalar_type()),
                   sparse.is_sparse()
                       ? KernelDtypes(kNumbers, kBlas)
                       : KernelDtypes(kBlas, kBlas | kHalfFloats));
  return sizes;
}

Tensor Addmm(Values arguments) {
  return arguments[0].toTensor().new_empty(CheckProduct(arguments, 2));
}

Tensor AddmmInPlace(Values arguments) {
  const Tensor& self = arguments[0].toTensor();
  const at::DimVector sizes = CheckProduct(arguments, 2);
  FAUX_CHECK(self.sizes() == c10::IntArrayRef(sizes), "self must have sizes ",
             c10::IntArrayRef(sizes), ", not ", self.sizes());
  return self;
}

template <int64_t kRightRank>
Tensor ProductOut(Values arguments) {
  const Tensor& out = arguments.back().toTensor();
  const at::DimVector sizes = CheckProduct(arguments, kRightRank);
  if (!IsStrided(out)) ThrowUnsupported({"out must be dense, not sparse"});
  FAUX_CHECK(out.dtype() == arguments[0].toTensor().dtype(),
             "out must have the dtype of self");
  return out.resize_(sizes);
}

constexpr std::pair<std::string_view, SparseRule> kRules[] = {
    {"_coalesce", Coalesce},
    {"_sparse_sparse_matmul", NnzDependsOnIndices},
    {"_to_sparse_csc", CompressOtherDim<at::kSparseCsr, at::kSparseCsc>},
    {"_to_sparse_csr", CompressOtherDim<at::kSparseCsc, at::kSparseCsr>},
    {"add.out", AddOut},
    {"addmm", Addmm},
    {"addmm.out", ProductOut<2>},
    {"addmm_", AddmmInPlace},
    {"addmv.out", ProductOut<1>},
    {"hspmm", NnzDependsOnIndices},
    {"index_select", NnzDependsOnIndices},
    {"mul.out", MulOut},
    {"narrow_copy", NnzDependsOnIndices},
    {"sparse_mask", SparseMask},
    {"sspaddmm.out", NnzDependsOnIndices},
    {"sum", Sum},
};

}  // namespace

SparseRule FindSparseRule(std::string_view name) {
  for (const auto& [known, rule] : kRules) {
    if (known == name) return rule;
  }
  return nullptr;
}

bool HasStructuralKernel(std::string_view name) {
  const std::string_view base =
      absl::StripSuffix(name.substr(0, name.find('.')), "_");
  return std::ranges::find(kStructural, base) != std::end(kStructural);
}

}  // namespace faux::internal
