#include "fake/internal/typed_kernels.h"

#include <array>
#include <cstddef>
#include <memory>
#include <tuple>
#include <type_traits>
#include <utility>

#include "ATen/Operators.h"
#include "absl/container/flat_hash_map.h"
#include "fake/internal/mode.h"
#include "fake/internal/operator.h"
#include "fake/internal/run_rule.h"
#include "fake/internal/typed_arguments.h"

namespace faux::internal {
namespace {

bool FollowsPlainRule(const Operator& op, c10::DispatchKeySet keys) {
  const Strategy strategy = op.plan().strategy;
  return (strategy == Strategy::kRule || strategy == Strategy::kInPlaceForm) &&
         !op.has_user_rules() && !keys.has(c10::DispatchKey::Python) &&
         !StorageWatcher::AnyActive() && CurrentFakeCuda() != nullptr;
}

template <typename Signature>
class TypedKernel;

template <typename Result, typename... Parameters>
class TypedKernel<Result(Parameters...)> final : public c10::OperatorKernel {
 public:
  TypedKernel(const Operator& op, c10::BoxedKernel boxed)
      : op_(op), boxed_(std::move(boxed)) {}

  Result operator()(c10::DispatchKeySet keys, Parameters... parameters) {
    if (FollowsPlainRule(op_, keys)) [[likely]] {
      TypedArguments arguments;
      std::array<at::Tensor, kResultCount> results;
      if ((arguments.Add(parameters) && ...) &&
          TryPlannedRule(op_, arguments.call(), results)) [[likely]] {
        if constexpr (std::is_reference_v<Result>) {
          return std::get<0>(std::tie(parameters...));
        } else if constexpr (kResultCount == 1) {
          return std::move(results[0]);
        } else {
          return std::tuple_cat(std::move(results));
        }
      }
    }
    return CallBoxed(keys, std::forward<Parameters>(parameters)...);
  }

 private:
  static constexpr size_t kResultCount = [] {
    if constexpr (std::is_same_v<std::decay_t<Result>, at::Tensor>) {
      return size_t{1};
    } else {
      return std::tuple_size_v<Result>;
    }
  }();

  [[gnu::cold, gnu::noinline]] Result CallBoxed(c10::DispatchKeySet keys,
                                                Parameters... parameters) {
    return c10::impl::BoxedKernelWrapper<Result(Parameters...)>::call(
        boxed_, op_.handle(), keys, std::forward<Parameters>(parameters)...);
  }

  const Operator& op_;
  const c10::BoxedKernel boxed_;
};

using KernelMaker = c10::KernelFunction (*)(const Operator&, c10::BoxedKernel);

template <typename Signature>
c10::KernelFunction MakeKernel(const Operator& op, c10::BoxedKernel boxed) {
  using Kernel = TypedKernel<Signature>;
  return c10::KernelFunction::makeFromUnboxedFunctor<false, Kernel>(
      std::make_unique<Kernel>(op, std::move(boxed)));
}

using KernelMakers = absl::flat_hash_map<c10::OperatorName, KernelMaker,
                                         std::hash<c10::OperatorName>>;

template <typename... Operators>
KernelMakers MakersOf() {
  struct Row {
    const char* name;
    const char* overload;
    KernelMaker make;
  };
  KernelMakers makers;
  for (const Row& row : {Row{Operators::name, Operators::overload_name,
                             MakeKernel<typename Operators::schema>}...}) {
    makers.emplace(c10::OperatorName(row.name, row.overload), row.make);
  }
  return makers;
}

// Each distinct C++ signature adds to the build time, and others are free.
KernelMakers HotOperators() {
  namespace ops = at::_ops;
  return MakersOf<
      // Views.
      ops::_unsafe_view, ops::alias, ops::detach, ops::expand, ops::permute,
      ops::select_int, ops::slice_Tensor, ops::squeeze_dim, ops::t,
      ops::transpose_int, ops::unsqueeze, ops::view,
      // Pointwise.
      ops::_to_copy, ops::add_Tensor, ops::add__Tensor, ops::addcdiv_,
      ops::addcmul_, ops::clone, ops::cos, ops::div_Tensor, ops::div__Tensor,
      ops::eq_Scalar, ops::exp, ops::gelu, ops::lerp__Scalar, ops::log,
      ops::mul_Tensor, ops::mul__Tensor, ops::neg, ops::pow_Tensor_Scalar,
      ops::relu, ops::relu_, ops::rsqrt, ops::sigmoid, ops::silu,
      ops::silu_backward, ops::sin, ops::sqrt, ops::sub_Tensor,
      ops::sub__Tensor, ops::tanh, ops::threshold_backward, ops::where_self,
      // Layers and reductions.
      ops::_log_softmax, ops::_softmax, ops::addmm, ops::bmm, ops::cat,
      ops::convolution, ops::embedding, ops::index_Tensor,
      ops::max_pool2d_with_indices, ops::mean_dim, ops::mm,
      ops::native_batch_norm, ops::native_layer_norm, ops::sum_dim_IntList>();
}

}  // namespace

c10::KernelFunction WithTypedKernel(const Operator& op,
                                    c10::BoxedKernel boxed) {
  static const auto* const makers = new KernelMakers(HotOperators());
  const auto found = makers->find(op.handle().operator_name());
  return found == makers->end()
             ? c10::KernelFunction::makeFromBoxedKernel(std::move(boxed))
             : found->second(op, std::move(boxed));
}

}  // namespace faux::internal
