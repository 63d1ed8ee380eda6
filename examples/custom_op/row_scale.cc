#include "examples/custom_op/row_scale.h"

#include <cstdint>

#include "ATen/Dispatch.h"
#include "ATen/core/dispatch/Dispatcher.h"
#include "torch/csrc/autograd/custom_function.h"
#include "torch/library.h"

namespace example {
namespace {

using at::Tensor;
using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

Tensor Call(const char* name, const Tensor& first, const Tensor& second) {
  return c10::Dispatcher::singleton()
      .findSchemaOrThrow(name, "")
      .typed<Tensor(const Tensor&, const Tensor&)>()
      .call(first, second);
}

Tensor RowScaleOnCpu(const Tensor& x, const Tensor& scale) {
  Tensor out = NewScaledRows(x, scale);
  AT_DISPATCH_FLOATING_TYPES(x.scalar_type(), "row_scale", [&] {
    const auto rows = x.accessor<const scalar_t, 2>();
    const auto factors = scale.accessor<const scalar_t, 1>();
    auto scaled = out.accessor<scalar_t, 2>();
    for (int64_t i = 0; i < x.size(0); ++i) {
      for (int64_t j = 0; j < x.size(1); ++j)
        scaled[i][j] = rows[i][j] * factors[i];
    }
  });
  return out;
}

Tensor RowDots(const Tensor& a, const Tensor& b) {
  return NewRowDots(a, b).copy_(a.mul(b).sum(1));
}

struct RowScale : torch::autograd::Function<RowScale> {
  static Tensor forward(AutogradContext* context, const Tensor& x,
                        const Tensor& scale) {
    context->save_for_backward({x, scale});
    const at::AutoDispatchBelowADInplaceOrView below;
    return Call("example::row_scale", x, scale);
  }

  static variable_list backward(AutogradContext* context,
                                const variable_list& gradients) {
    const variable_list saved = context->get_saved_variables();
    return {Call("example::row_scale", gradients[0], saved[1]),
            Call("example::row_dots", gradients[0], saved[0])};
  }
};

}  // namespace

Tensor NewScaledRows(const Tensor& x, const Tensor& scale) {
  TORCH_CHECK(
      x.dim() == 2 && scale.dim() == 1 && scale.sym_size(0) == x.sym_size(0),
      "row_scale takes a matrix and a factor for each row, not sizes ",
      x.sym_sizes(), " and ", scale.sym_sizes());
  TORCH_CHECK(x.dtype() == scale.dtype() && x.device() == scale.device(),
              "row_scale takes one dtype and one device");
  return x.new_empty_symint(x.sym_sizes());
}

Tensor NewRowDots(const Tensor& a, const Tensor& b) {
  TORCH_CHECK(a.dim() == 2 && a.sym_sizes() == b.sym_sizes(),
              "row_dots takes two matrices of one size, not ", a.sym_sizes(),
              " and ", b.sym_sizes());
  return a.new_empty_symint({a.sym_size(0)});
}

TORCH_LIBRARY(example, library) {
  using c10::DispatchKey;
  library.def("row_scale(Tensor x, Tensor scale) -> Tensor");
  library.impl("row_scale", DispatchKey::CPU, RowScaleOnCpu);
  library.impl("row_scale", DispatchKey::Meta, NewScaledRows);
  library.impl("row_scale", DispatchKey::Autograd,
               [](const Tensor& x, const Tensor& scale) {
                 return RowScale::apply(x, scale);
               });
  library.def("row_dots(Tensor a, Tensor b) -> Tensor");
  library.impl("row_dots", DispatchKey::CompositeExplicitAutograd, RowDots);
  library.impl("row_dots", DispatchKey::Meta, NewRowDots);
}

}  // namespace example
