#include "fake/sparse/sparse_tensor.h"

#include <memory>
#include <ostream>

#include "ATen/SparseCsrTensorImpl.h"
#include "ATen/SparseTensorImpl.h"
#include "c10/core/DeviceGuard.h"
#include "c10/core/impl/LocalDispatchKeySet.h"
#include "fake/internal/call_text.h"
#include "fake/internal/fake_state.h"
#include "fake/internal/mode.h"
#include "fake/internal/tensor.h"
#include "meta_kernels/core/dtypes.h"

namespace faux::internal {
namespace {

at::SparseTensorImpl& Coo(const at::Tensor& tensor) {
  return *static_cast<at::SparseTensorImpl*>(tensor.unsafeGetTensorImpl());
}

at::SparseCsrTensorImpl& Compressed(const at::Tensor& tensor) {
  return *static_cast<at::SparseCsrTensorImpl*>(tensor.unsafeGetTensorImpl());
}

// TensorImpl lets only its subclasses change its keys.
struct KeyAccess : c10::TensorImpl {
  static c10::DispatchKeySet& Of(c10::TensorImpl& tensor) {
    return tensor.*(&KeyAccess::key_set_);
  }
};

}  // namespace

Members MembersOf(const at::Tensor& tensor) {
  if (!tensor.defined() || !IsSparse(tensor.key_set())) return {};
  if (tensor.is_sparse()) return {Coo(tensor).indices(), Coo(tensor).values()};
  const at::SparseCsrTensorImpl& impl = Compressed(tensor);
  return {impl.compressed_indices(), impl.plain_indices(), impl.values()};
}

bool AdoptSparse(const at::Tensor& tensor) {
  const Members members = MembersOf(tensor);
  if (members.empty() || !IsFake(*members.back().unsafeGetTensorImpl())) {
    return false;
  }
  c10::DispatchKeySet& keys = KeyAccess::Of(*tensor.unsafeGetTensorImpl());
  keys = keys | kFakeTensorKeys;
  return true;
}

at::Tensor MakeSparseTwin(const at::Tensor& original, const Members& members) {
  // The constructors call at::empty, which no other mode should see.
  const ModeScope scope(std::make_shared<FakeState>(FakeModeOptions()));
  const c10::impl::ExcludeDispatchKeyGuard unseen(c10::python_ks);
  const c10::DeviceGuard device(original.device());
  const c10::DispatchKeySet keys(original.options().computeDispatchKey());
  at::Tensor twin;
  if (original.is_sparse()) {
    twin =
        at::detail::make_tensor<at::SparseTensorImpl>(keys, original.dtype());
    SetCooMembers(twin, original.sizes(), members[0], members[1]);
    Coo(twin).set_coalesced(Coo(original).coalesced());
  } else {
    twin = at::detail::make_tensor<at::SparseCsrTensorImpl>(
        keys, original.device(), original.layout(), original.dtype());
    Compressed(twin).set_member_tensors(members[0], members[1], members[2],
                                        original.sizes());
  }
  AdoptSparse(twin);
  return twin;
}

void SetCooMembers(const at::Tensor& tensor, c10::IntArrayRef sizes,
                   const at::Tensor& indices, const at::Tensor& values) {
  Coo(tensor).raw_resize_(indices.size(0), values.dim() - 1, sizes.vec());
  Coo(tensor).set_indices_and_values_unsafe(indices, values);
}

void PrintSparse(std::ostream& out, const at::Tensor& tensor) {
  const bool coo = tensor.is_sparse();
  const at::Tensor indices = MembersOf(tensor)[coo ? 0 : 1];
  out << kLayoutNames[static_cast<int>(tensor.layout())] << " "
      << DtypeName(tensor.scalar_type()) << tensor.sym_sizes()
      << "{nnz=" << indices.sym_sizes().back()
      << ", sparse_dim=" << (coo ? Coo(tensor).sparse_dim() : 2)
      << ", dense_dim="
      << (coo ? Coo(tensor).dense_dim() : Compressed(tensor).dense_dim());
  if (coo && Coo(tensor).coalesced()) out << ", coalesced";
  if (!tensor.is_cpu()) out << ", device=" << tensor.device();
  if (tensor.requires_grad()) out << ", requires_grad";
  out << "}";
}

}  // namespace faux::internal
