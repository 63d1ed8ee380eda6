#include "fake/sparse/sparse_tensor.h"

#include <ostream>

#include "ATen/SparseCsrTensorImpl.h"
#include "ATen/SparseTensorImpl.h"
#include "c10/core/DeviceGuard.h"
#include "c10/core/impl/LocalDispatchKeySet.h"
#include "fake/dispatch/mode_scope.h"
#include "fake/dispatch/wiring.h"
#include "fake/tensor/call_text.h"
#include "fake/tensor/tensor.h"
#include "meta_kernels/core/dtypes.h"

namespace faux::internal {
namespace {

at::SparseTensorImpl& Coo(const at::Tensor& tensor) {
  return *static_cast<at::SparseTensorImpl*>(tensor.unsafeGetTensorImpl());
}

at::SparseCsrTensorImpl& Compressed(const at::Tensor& tensor) {
  return *static_cast<at::SparseCsrTensorImpl*>(tensor.unsafeGetTensorImpl());
}

at::Tensor MakeSparseTwin(const at::Tensor& original, const Members& members) {
  // The constructors call at::empty, which no other mode should see.
  const ModeScope scope(
      Wiring::Get().make_mode(ModeOwner::kEngine, /*allow_real_inputs=*/false));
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
  return twin;
}

// Like: sparse_coo float32[4, 6]{nnz=3, sparse_dim=2, dense_dim=0, coalesced}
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

class Layout final : public MemberLayout {
 public:
  bool Covers(c10::DispatchKeySet keys) const override {
    return IsSparse(keys);
  }

  Members MembersOf(const at::Tensor& tensor) const override {
    if (tensor.is_sparse())
      return {Coo(tensor).indices(), Coo(tensor).values()};
    const at::SparseCsrTensorImpl& impl = Compressed(tensor);
    return {impl.compressed_indices(), impl.plain_indices(), impl.values()};
  }

  at::Tensor MakeTwin(const at::Tensor& original,
                      const Members& members) const override {
    return MakeSparseTwin(original, members);
  }

  void Print(std::ostream& out, const at::Tensor& tensor) const override {
    PrintSparse(out, tensor);
  }
};

}  // namespace

const MemberLayout& SparseLayout() {
  static constexpr Layout kLayout;
  return kLayout;
}

void SetCooMembers(const at::Tensor& tensor, c10::IntArrayRef sizes,
                   const at::Tensor& indices, const at::Tensor& values) {
  Coo(tensor).raw_resize_(indices.size(0), values.dim() - 1, sizes.vec());
  Coo(tensor).set_indices_and_values_unsafe(indices, values);
}

}  // namespace faux::internal
