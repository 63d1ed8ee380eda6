// Composites that are another form of one operator: they pass their arguments
// on, with a copy or a new tensor among them.

#include <cstddef>
#include <cstdint>
#include <deque>
#include <initializer_list>
#include <string_view>
#include <vector>

#include "meta_kernels/core/inner_calls.h"
#include "meta_kernels/core/rule.h"

namespace faux::internal {

namespace {

using Kind = Results::Value::Kind;
using Arguments = c10::SmallVector<Argument, 8>;

struct Form {
  mutable InnerOperator inner;
  // Its meaning is the family's.
  uint32_t detail;
};

struct FormCall {
  FormCall(const void* data, const Call& call)
      : form(*static_cast<const Form*>(data)),
        inner(static_cast<const InnerCalls&>(*call.context)),
        arguments(call.arguments) {}

  void Run(Results& results) const {
    inner.Run(form.inner, arguments, results);
    for (TensorMeta& result : results.tensors) result.same_tensor = false;
  }

  const Form& form;
  const InnerCalls& inner;
  Arguments arguments;
};

Argument AsArgument(const TensorMeta& tensor) {
  return {.kind = Argument::Kind::kTensor, .length = 1, .data = &tensor};
}

void Alias(const void* data, const Call& call, Results& results) {
  FormCall(data, call).Run(results);
}

// It writes to a copy of the first argument.
void OnCopy(const void* data, const Call& call, Results& results) {
  FormCall form(data, call);
  const TensorMeta copy =
      form.inner.Call<"clone">(call.arguments[0].tensor(), std::nullopt);
  form.arguments[0] = AsArgument(copy);
  form.Run(results);
}

// The bits of `detail` are the arguments that it copies. It returns the copies
// after the results.
void OnCopies(const void* data, const Call& call, Results& results) {
  FormCall form(data, call);
  std::deque<std::vector<TensorMeta>> lists;
  std::vector<Kind> kinds;
  for (size_t i = 0; i < call.arguments.size(); ++i) {
    if ((form.form.detail >> i & 1) == 0) continue;
    std::vector<TensorMeta>& copies = lists.emplace_back();
    for (const TensorMeta& tensor : call.arguments[i].tensors())
      copies.push_back(form.inner.Call<"clone">(tensor, std::nullopt));
    form.arguments[i].data = copies.data();
    const bool is_list = call.arguments[i].kind == Argument::Kind::kTensorList;
    kinds.push_back(is_list ? Kind::kTensorList : Kind::kTensor);
  }
  form.Run(results);
  // An operator on lists returns nothing, and its rule gives what it wrote.
  if (kinds[0] == Kind::kTensorList) results = {};
  for (size_t i = 0; i < lists.size(); ++i) {
    results.values.push_back({kinds[i], std::ssize(lists[i])});
    results.tensors.append(lists[i].begin(), lists[i].end());
  }
}

void CopyOfView(const void* data, const Call& call, Results& results) {
  const FormCall form(data, call);
  form.Run(results);
  for (TensorMeta& view : results.tensors)
    view = form.inner.Call<"clone">(view, MemoryFormat::Contiguous);
}

// Argument `detail` is a number, where the inner operator takes a tensor.
void OnNumber(const void* data, const Call& call, Results& results) {
  FormCall form(data, call);
  Argument& argument = form.arguments[form.form.detail];
  TensorMeta number = Empty({}, {argument.scalar().type(), c10::kCPU});
  number.wrapped_number = true;
  argument = AsArgument(number);
  form.Run(results);
}

enum Outputs : uint8_t { kFlags, kWithIndices };

// It calls the out= form on tensors with no elements.
void IntoOutputs(const void* data, const Call& call, Results& results) {
  FormCall form(data, call);
  const TensorMeta& self = call.arguments[0].tensor();
  const auto empty = [&](Dtype dtype) {
    return form.inner.Call<"empty.memory_format">(SizeVector{0}, dtype,
                                                  std::nullopt, self.device,
                                                  std::nullopt, std::nullopt);
  };
  const TensorMeta outputs[] = {
      empty(form.form.detail == kFlags ? kBool : self.dtype), empty(kLong)};
  form.arguments.push_back(AsArgument(outputs[0]));
  if (form.form.detail == kWithIndices)
    form.arguments.push_back(AsArgument(outputs[1]));
  form.Run(results);
}

struct Row {
  std::string_view name;
  std::string_view inner;
  uint32_t detail = 0;
};

void AddFamily(RuleRegistrar& rules, Rule::Function run,
               std::initializer_list<Row> rows) {
  static auto& forms = *new std::deque<Form>;
  for (const Row& row : rows) {
    Form& form = forms.emplace_back();
    form.inner.name = row.inner;
    form.detail = row.detail;
    rules.Decompose({.name = row.name, .run = run, .data = &form});
  }
}

FAUX_RULES(rules) {
  AddFamily(rules, Alias,
            {{"__and__.Tensor", "bitwise_and.Tensor"},
             {"special_expit", "sigmoid"},
             {"special_polygamma", "polygamma"}});
  AddFamily(rules, OnCopy,
            {{"index_put", "index_put_"},
             {"_index_put_impl", "_index_put_impl_"},
             {"index_fill.int_Scalar", "index_fill_.int_Scalar"},
             {"index_fill.int_Tensor", "index_fill_.int_Tensor"},
             {"put", "put_"},
             {"bernoulli.Tensor", "bernoulli_.Tensor"},
             {"exponential", "exponential_"},
             {"normal_functional", "normal_"},
             {"uniform", "uniform_"},
             {"zero", "zero_"}});
  AddFamily(rules, OnCopies,
            {{"_native_batch_norm_legit_functional", "_native_batch_norm_legit",
              0b11000},
             {"_batch_norm_with_update_functional", "_batch_norm_with_update",
              0b11000},
             {"_foreach_zero", "_foreach_zero_", 0b1},
             {"_fused_adam", "_fused_adam_", 0b11111}});
  AddFamily(rules, CopyOfView,
            {{"alias_copy", "alias"},
             {"as_strided_copy", "as_strided"},
             {"detach_copy", "detach"},
             {"diagonal_copy", "diagonal"},
             {"expand_copy", "expand"},
             {"permute_copy", "permute"},
             {"select_copy.int", "select.int"},
             {"slice_copy.Tensor", "slice.Tensor"},
             {"split_copy.Tensor", "split.Tensor"},
             {"split_with_sizes_copy", "split_with_sizes"},
             {"squeeze_copy", "squeeze"},
             {"squeeze_copy.dim", "squeeze.dim"},
             {"squeeze_copy.dims", "squeeze.dims"},
             {"t_copy", "t"},
             {"transpose_copy.int", "transpose.int"},
             {"unbind_copy.int", "unbind.int"},
             {"unfold_copy", "unfold"},
             {"unsqueeze_copy", "unsqueeze"},
             {"view_as_complex_copy", "view_as_complex"},
             {"view_as_real_copy", "view_as_real"},
             {"view_copy.dtype", "view.dtype"}});
  AddFamily(
      rules, OnNumber,
      {{"bitwise_and.Scalar_Tensor", "bitwise_and.Tensor", 0},
       {"bitwise_left_shift.Scalar_Tensor", "bitwise_left_shift.Tensor", 0},
       {"bitwise_or.Scalar", "bitwise_or.Tensor", 1},
       {"bitwise_right_shift.Tensor_Scalar", "bitwise_right_shift.Tensor", 1},
       {"copysign.Scalar", "copysign.Tensor", 1},
       {"div.Scalar_mode", "div.Tensor_mode", 1},
       {"floor_divide.Scalar", "floor_divide", 1},
       {"fmod.Scalar", "fmod.Tensor", 1},
       {"remainder.Scalar", "remainder.Tensor", 1},
       {"special_zeta.other_scalar", "special_zeta", 1},
       {"special_zeta.self_scalar", "special_zeta", 0},
       {"xlogy.Scalar_Other", "xlogy.Tensor", 1},
       {"xlogy.Scalar_Self", "xlogy.Tensor", 0}});
  AddFamily(rules, IntoOutputs,
            {{"logical_and", "logical_and.out", kFlags},
             {"logical_not", "logical_not.out", kFlags},
             {"logical_or", "logical_or.out", kFlags},
             {"logical_xor", "logical_xor.out", kFlags},
             {"kthvalue", "kthvalue.values", kWithIndices},
             {"median.dim", "median.dim_values", kWithIndices},
             {"nanmedian.dim", "nanmedian.dim_values", kWithIndices}});
}

}  // namespace

}  // namespace faux::internal
