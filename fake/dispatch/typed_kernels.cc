#include "fake/dispatch/typed_kernels.h"

#include <array>
#include <cstddef>
#include <memory>
#include <tuple>
#include <type_traits>
#include <utility>

#include "ATen/ops/_log_softmax_ops.h"
#include "ATen/ops/_reshape_alias_ops.h"
#include "ATen/ops/_softmax_ops.h"
#include "ATen/ops/_to_copy_ops.h"
#include "ATen/ops/_unsafe_view_ops.h"
#include "ATen/ops/add_ops.h"
#include "ATen/ops/addcdiv_ops.h"
#include "ATen/ops/addcmul_ops.h"
#include "ATen/ops/addmm_ops.h"
#include "ATen/ops/alias_ops.h"
#include "ATen/ops/all_ops.h"
#include "ATen/ops/amax_ops.h"
#include "ATen/ops/amin_ops.h"
#include "ATen/ops/any_ops.h"
#include "ATen/ops/argmax_ops.h"
#include "ATen/ops/argmin_ops.h"
#include "ATen/ops/as_strided_ops.h"
#include "ATen/ops/bmm_ops.h"
#include "ATen/ops/cat_ops.h"
#include "ATen/ops/clone_ops.h"
#include "ATen/ops/convolution_ops.h"
#include "ATen/ops/cos_ops.h"
#include "ATen/ops/cumsum_ops.h"
#include "ATen/ops/detach_ops.h"
#include "ATen/ops/diagonal_ops.h"
#include "ATen/ops/div_ops.h"
#include "ATen/ops/embedding_ops.h"
#include "ATen/ops/eq_ops.h"
#include "ATen/ops/exp_ops.h"
#include "ATen/ops/expand_ops.h"
#include "ATen/ops/gelu_ops.h"
#include "ATen/ops/index_ops.h"
#include "ATen/ops/lerp_ops.h"
#include "ATen/ops/linalg_vector_norm_ops.h"
#include "ATen/ops/log_ops.h"
#include "ATen/ops/max_ops.h"
#include "ATen/ops/max_pool2d_with_indices_ops.h"
#include "ATen/ops/mean_ops.h"
#include "ATen/ops/min_ops.h"
#include "ATen/ops/mm_ops.h"
#include "ATen/ops/mul_ops.h"
#include "ATen/ops/native_batch_norm_ops.h"
#include "ATen/ops/native_layer_norm_ops.h"
#include "ATen/ops/neg_ops.h"
#include "ATen/ops/permute_ops.h"
#include "ATen/ops/pow_ops.h"
#include "ATen/ops/prod_ops.h"
#include "ATen/ops/relu_ops.h"
#include "ATen/ops/rsqrt_ops.h"
#include "ATen/ops/select_ops.h"
#include "ATen/ops/sigmoid_ops.h"
#include "ATen/ops/silu_backward_ops.h"
#include "ATen/ops/silu_ops.h"
#include "ATen/ops/sin_ops.h"
#include "ATen/ops/slice_ops.h"
#include "ATen/ops/sqrt_ops.h"
#include "ATen/ops/squeeze_ops.h"
#include "ATen/ops/std_ops.h"
#include "ATen/ops/sub_ops.h"
#include "ATen/ops/sum_ops.h"
#include "ATen/ops/t_ops.h"
#include "ATen/ops/tanh_ops.h"
#include "ATen/ops/threshold_backward_ops.h"
#include "ATen/ops/topk_ops.h"
#include "ATen/ops/transpose_ops.h"
#include "ATen/ops/tril_ops.h"
#include "ATen/ops/triu_ops.h"
#include "ATen/ops/unfold_ops.h"
#include "ATen/ops/unsqueeze_ops.h"
#include "ATen/ops/var_ops.h"
#include "ATen/ops/view_ops.h"
#include "ATen/ops/where_ops.h"
#include "absl/container/flat_hash_map.h"
#include "fake/dispatch/autograd_engine.h"
#include "fake/dispatch/mode.h"
#include "fake/dispatch/operator.h"
#include "fake/dispatch/run_rule.h"
#include "fake/dispatch/typed_arguments.h"
#include "torch_patches/keys.h"

namespace faux::internal {
namespace {

// Null unless nothing but the operator's rule has a say in the call.
const Mode* ModeOfPlainCall(const Operator& op, c10::DispatchKeySet keys) {
  const Strategy strategy = op.plan().strategy;
  const Mode* mode = CurrentMode();
  const bool plain =
      (strategy == Strategy::kRule || strategy == Strategy::kInPlaceForm) &&
      !op.has_user_rules() && !keys.has(c10::DispatchKey::Python) &&
      mode != nullptr && mode->device_profile() != nullptr &&
      !mode->IsObserved();
  return plain ? mode : nullptr;
}

// Whether the keys below the shortcut's do nothing to a call that autograd does
// not record, but count a write or note a view's base.
bool HasOnlyIdleKeys(c10::DispatchKeySet keys) {
  using enum c10::DispatchKey;
  constexpr c10::DispatchKeySet kIdle({kUnhookedOperatorKey, AutogradCPU,
                                       AutogradCUDA, ADInplaceOrView, Fake,
                                       BackendSelect, CPU, CUDA});
  return keys.has(Fake) && kIdle.isSupersetOf(keys);
}

// Gets the arguments of a call that has just failed, boxed for the message.
class FailedCall final : public c10::OperatorKernel {
 public:
  explicit FailedCall(const Operator& op) : op_(op) {}

  void operator()(const c10::OperatorHandle& /*op*/,
                  c10::DispatchKeySet /*keys*/, Stack* stack) {
    RethrowFromRule(op_, *stack);
  }

 private:
  const Operator& op_;
};

[[gnu::cold, gnu::noinline]] c10::BoxedKernel KernelForFailure(
    const Operator& op) {
  return c10::BoxedKernel::makeFromFunctor(std::make_unique<FailedCall>(op));
}

template <typename Signature>
class TypedKernel;

template <typename Result, typename... Parameters>
class TypedKernel<Result(Parameters...)> final : public c10::OperatorKernel {
 public:
  // With no `boxed` kernel, it is a shortcut.
  TypedKernel(const Operator& op, c10::BoxedKernel boxed)
      : op_(op), boxed_(std::move(boxed)) {}

  [[gnu::flatten]] Result operator()(c10::DispatchKeySet keys,
                                     Parameters... parameters) {
    const bool is_shortcut = !boxed_.isValid();
    const bool makes_view = is_shortcut && op_.plan().returns_views;
    const bool needs_autograd = (is_shortcut && !HasOnlyIdleKeys(keys)) ||
                                (makes_view && !ViewsNeedOnlyTheirBase());
    const Mode* mode = needs_autograd ? nullptr : ModeOfPlainCall(op_, keys);
    TypedArguments arguments;
    if (mode == nullptr || !(arguments.Add(parameters) && ...) ||
        arguments.AreDifferentiated(/*below_autograd=*/!is_shortcut)) {
      return is_shortcut
                 ? Redispatch(keys, std::forward<Parameters>(parameters)...)
                 : CallBoxed(boxed_, keys,
                             std::forward<Parameters>(parameters)...);
    }
    std::array<at::Tensor, kResultCount> results;
    try {
      RunUnboxedRule(op_.plan(), arguments.get(), *mode, results);
    } catch (...) {
      return CallBoxed(KernelForFailure(op_), keys,
                       std::forward<Parameters>(parameters)...);
    }
    if constexpr (std::is_reference_v<Result>) {
      if (is_shortcut && keys.has(c10::DispatchKey::ADInplaceOrView))
        results[0].unsafeGetTensorImpl()->bump_version();
      return std::get<0>(std::tie(parameters...));
    } else if constexpr (kResultCount == 1) {
      const auto& first = std::get<0>(std::tie(parameters...));
      if constexpr (std::is_same_v<decltype(first), const at::Tensor&>) {
        if (makes_view && keys.has(c10::DispatchKey::ADInplaceOrView))
          NoteView(first, results[0]);
      }
      return std::move(results[0]);
    } else {
      return std::tuple_cat(std::move(results));
    }
  }

 private:
  static constexpr size_t kResultCount = [] {
    if constexpr (std::is_same_v<std::decay_t<Result>, at::Tensor>) {
      return size_t{1};
    } else {
      return std::tuple_size_v<Result>;
    }
  }();

  [[gnu::noinline]] Result Redispatch(c10::DispatchKeySet keys,
                                      Parameters... parameters) {
    constexpr c10::DispatchKeySet kBelow(c10::DispatchKeySet::FULL_AFTER,
                                         kUnhookedOperatorKey);
    return c10::Dispatcher::singleton().redispatch<Result, Parameters...>(
        typed_, keys & kBelow, std::forward<Parameters>(parameters)...);
  }

  [[gnu::cold, gnu::noinline]] Result CallBoxed(const c10::BoxedKernel& kernel,
                                                c10::DispatchKeySet keys,
                                                Parameters... parameters) {
    return c10::impl::BoxedKernelWrapper<Result(Parameters...)>::call(
        kernel, op_.handle(), keys, std::forward<Parameters>(parameters)...);
  }

  const Operator& op_;
  const c10::TypedOperatorHandle<Result(Parameters...)> typed_ =
      op_.handle().template typed<Result(Parameters...)>();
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
      ops::_reshape_alias, ops::_unsafe_view, ops::alias, ops::as_strided,
      ops::detach, ops::diagonal, ops::expand, ops::permute, ops::select_int,
      ops::slice_Tensor, ops::squeeze, ops::squeeze_dim, ops::t,
      ops::transpose_int, ops::unfold, ops::unsqueeze, ops::view,
      // Pointwise.
      ops::_to_copy, ops::add_Tensor, ops::add__Tensor, ops::addcdiv_,
      ops::addcmul_, ops::clone, ops::cos, ops::div_Tensor, ops::div__Tensor,
      ops::eq_Scalar, ops::exp, ops::gelu, ops::lerp__Scalar, ops::log,
      ops::mul_Tensor, ops::mul__Tensor, ops::neg, ops::pow_Tensor_Scalar,
      ops::relu, ops::relu_, ops::rsqrt, ops::sigmoid, ops::silu,
      ops::silu_backward, ops::sin, ops::sqrt, ops::sub_Tensor,
      ops::sub__Tensor, ops::tanh, ops::threshold_backward, ops::tril,
      ops::triu, ops::where_self,
      // Reductions.
      ops::all, ops::all_dim, ops::amax, ops::amin, ops::any, ops::any_dim,
      ops::argmax, ops::argmin, ops::cumsum, ops::linalg_vector_norm, ops::max,
      ops::max_dim, ops::mean, ops::mean_dim, ops::min, ops::min_dim, ops::prod,
      ops::prod_dim_int, ops::std_correction, ops::sum, ops::sum_dim_IntList,
      ops::topk, ops::var_correction,
      // Layers.
      ops::_log_softmax, ops::_softmax, ops::addmm, ops::bmm, ops::cat,
      ops::convolution, ops::embedding, ops::index_Tensor,
      ops::max_pool2d_with_indices, ops::mm, ops::native_batch_norm,
      ops::native_layer_norm>();
}

KernelMaker MakerFor(const Operator& op) {
  static const auto* const makers = new KernelMakers(HotOperators());
  const auto found = makers->find(op.handle().operator_name());
  return found != makers->end() ? found->second : nullptr;
}

}  // namespace

c10::KernelFunction WithTypedKernel(const Operator& op,
                                    c10::BoxedKernel boxed) {
  const KernelMaker make = MakerFor(op);
  return make != nullptr
             ? make(op, std::move(boxed))
             : c10::KernelFunction::makeFromBoxedKernel(std::move(boxed));
}

std::optional<c10::KernelFunction> ShortcutKernel(const Operator& op) {
  const KernelMaker make = MakerFor(op);
  // Autograd has a way of its own for the view that it does not follow.
  if (make == nullptr || op.plan().facts->detaches) return std::nullopt;
  return make(op, c10::BoxedKernel());
}

}  // namespace faux::internal
