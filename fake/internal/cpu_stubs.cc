#include "fake/internal/cpu_stubs.h"

// A stub's interface lists the instruction sets that LibTorch was built for.
#define HAVE_AVX2_CPU_DEFINITION
#define HAVE_AVX512_CPU_DEFINITION

#include "ATen/native/DispatchStub.h"
#include "ATen/native/MaxPooling.h"
#include "fake/internal/tensor.h"
#include "meta_kernels/core/dtypes.h"
#include "meta_kernels/core/validate.h"

namespace faux::internal {
namespace {

void MaxPool1dUnlessFake(at::Tensor& output, const at::Tensor& input,
                         const at::native::PoolingParams1D& parameters) {
  if (IsFake(*output.unsafeGetTensorImpl())) {
    return CheckKernelDtype(MetaOf(input), kFloating);
  }
  // A second stub of the same type picks the same kernel.
  static decltype(at::native::max_pool1d_stub) original;
  original(c10::kCPU, output, input, parameters);
}

}  // namespace

void InstallCpuStubs() {
  // The table is the stub's only member, and has no setter for the CPU.
  auto& stub = at::native::max_pool1d_stub;
  static_assert(sizeof(stub) == sizeof(at::native::DispatchStubImpl));
  reinterpret_cast<at::native::DispatchStubImpl&>(stub).cpu_dispatch_ptr =
      reinterpret_cast<void*>(MaxPool1dUnlessFake);
}

}  // namespace faux::internal
