#include "crossref/audit/derive/result_rule.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "ATen/ExpandUtils.h"
#include "ATen/Functions.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "crossref/internal/outcome.h"

namespace faux::internal::derivation {
namespace {

using Numbers = std::vector<int64_t>;
using enum ResultRule::Layout;

at::Tensor OnMeta(const TensorDraft& tensor) {
  return at::empty_strided(tensor.sizes, StridesOf(tensor), at::kMeta);
}

std::optional<Numbers> PredictedStrides(const ResultRule& rule,
                                        const Draft& draft,
                                        const Numbers& sizes) {
  if (rule.layout == kContiguous) return StridesOf({.sizes = sizes});
  if (rule.layout == kOrdered) {
    if (rule.order.size() != sizes.size()) return std::nullopt;
    return at::empty_permuted(sizes, rule.order, at::kMeta).strides().vec();
  }
  if (rule.layout == kStrided || rule.layout == kView)
    return ValuesOf(rule.strides, draft);
  const TensorDraft* model = draft.FindTensor(rule.model);
  if (model == nullptr) return std::nullopt;
  if (rule.layout == kFormatOf) {
    if (model->sizes.size() != sizes.size()) return std::nullopt;
    const bool is_plain =
        OnMeta(*model).suggest_memory_format() == c10::MemoryFormat::Contiguous;
    return StridesOf({.sizes = sizes,
                      .arrangement = is_plain ? Arrangement::kContiguous
                                              : Arrangement::kChannelsLast});
  }
  if (model->sizes != sizes) return std::nullopt;
  const at::Tensor tensor = OnMeta(*model);
  return tensor.is_non_overlapping_and_dense() || rule.layout == kItself
             ? tensor.strides().vec()
             : at::infer_dense_strides(sizes, tensor.strides());
}

std::optional<Dtype> PredictedDtype(const ResultRule& rule,
                                    const Draft& draft) {
  using enum ResultRule::DtypeSource;
  if (rule.dtype_source == kFixed) return rule.dtype;
  if (rule.dtype_source == kArgument) {
    const c10::IValue& given = draft.operands[rule.dtype_of.argument].other;
    return given.isInt() ? std::optional(given.toScalarType()) : std::nullopt;
  }
  const TensorDraft* first = draft.FindTensor(rule.dtype_of);
  const TensorDraft* second = rule.dtype_source == kPromoted
                                  ? draft.FindTensor(rule.promoted_with)
                                  : first;
  if (first == nullptr || second == nullptr) return std::nullopt;
  std::optional<Dtype> dtype;
  Attempt([&] { dtype = c10::promoteTypes(first->dtype, second->dtype); });
  return dtype;
}

Code DtypeCodeOf(const ResultRule& rule, const Writer& writer) {
  using enum ResultRule::DtypeSource;
  const auto of = [&](Place place) {
    return Filled({"%.dtype", "%.scalar_type()"}, {writer.Item(place)});
  };
  if (rule.dtype_source == kFixed) return DtypeCode(rule.dtype);
  if (rule.dtype_source == kArgument)
    return writer.Value(rule.dtype_of.argument);
  if (rule.dtype_source == kTensor) return of(rule.dtype_of);
  return Filled({"torch.promote_types(%, %)", "at::promote_types(%, %)"},
                {of(rule.dtype_of), of(rule.promoted_with)});
}

}  // namespace

bool ExplainsSizes(const ResultRule& rule, const Draft& draft,
                   const Returned& result) {
  const std::optional<Numbers> sizes = ValuesOf(rule.sizes, draft);
  const auto fits = [](int64_t ours, int64_t real) {
    return ours == real || IsDynamic(ours);
  };
  return rule.kind == result.kind && rule.position == result.position &&
         sizes && std::ranges::equal(*sizes, result.sizes, fits);
}

bool ExplainsLayout(const ResultRule& rule, const Draft& draft,
                    const Returned& result) {
  if (result.kind != Returned::Kind::kTensor) return true;
  const bool aliases = rule.layout == kView || rule.layout == kItself;
  if (aliases != (result.base >= 0) ||
      result.is_base != (rule.layout == kItself))
    return false;
  if (aliases && draft.Tensors()[result.base] != rule.model) return false;
  const std::optional<Numbers> strides =
      PredictedStrides(rule, draft, result.sizes);
  if (!strides ||
      strides->size() != result.sizes.size() + (rule.layout == kView ? 1 : 0))
    return false;
  // Strides that address nothing are left open.
  if (std::ranges::count(result.sizes, 0) > 0) return true;
  for (size_t i = 0; i < result.sizes.size(); ++i) {
    if (result.sizes[i] > 1 && (*strides)[i] != result.strides[i]) return false;
  }
  return result.offset == (rule.layout == kView ? strides->back() : 0);
}

bool ExplainsDtype(const ResultRule& rule, const Draft& draft,
                   const Returned& result) {
  return result.kind != Returned::Kind::kTensor ||
         PredictedDtype(rule, draft) == result.dtype;
}

bool Explains(const ResultRule& rule, const Draft& draft,
              const Returned& result) {
  const TensorDraft* beside =
      rule.beside ? draft.FindTensor(*rule.beside) : nullptr;
  const bool has_device =
      rule.beside
          ? beside != nullptr && beside->device.is_cuda() == result.is_cuda
          : rule.is_cuda == result.is_cuda;
  return ExplainsSizes(rule, draft, result) &&
         ExplainsLayout(rule, draft, result) &&
         ExplainsDtype(rule, draft, result) && has_device;
}

bool Explains(const std::vector<ResultRule>& rules, const Sample& sample) {
  if (rules.size() != sample.results.size()) return false;
  std::map<int64_t, int64_t> dynamic;
  for (size_t i = 0; i < rules.size(); ++i) {
    const Returned& result = sample.results[i];
    if (!Explains(rules[i], sample.draft, result)) return false;
    const Numbers sizes = *ValuesOf(rules[i].sizes, sample.draft);
    for (size_t dim = 0; dim < sizes.size(); ++dim) {
      if (dynamic.try_emplace(sizes[dim], result.sizes[dim]).first->second !=
          result.sizes[dim])
        return false;
    }
  }
  return true;
}

Code CodeOf(const ResultRule& rule, const Writer& writer,
            std::vector<Code>& statements) {
  if (rule.kind == Returned::Kind::kNone) return {"None", "{}"};
  if (rule.kind == Returned::Kind::kNumber) return writer.Of(rule.sizes[0]);
  if (rule.layout == kItself) return writer.Item(rule.model);
  const Code dtype = DtypeCodeOf(rule, writer);
  const Place leader =
      rule.layout == kLike ? rule.model : rule.beside.value_or(Place());
  const bool keeps_dtype =
      rule.dtype_source == ResultRule::DtypeSource::kTensor &&
      rule.dtype_of == leader;
  const Code tensor = rule.beside ? writer.Item(leader) : Code();
  const Code device =
      rule.beside ? Filled({"%.device", "%.device()"}, {tensor})
                  : Code{rule.is_cuda ? "\"cuda\"" : "\"cpu\"", "at::kMeta"};
  const Code all_options =
      Filled({"dtype=%, device=%", "at::dtype(%).device(%)"}, {dtype, device});
  // In Python they follow a method of `tensor`, and may be none.
  Code options = {keeps_dtype ? "" : ", dtype=" + dtype.python,
                  keeps_dtype ? tensor.cpp + ".options()" : all_options.cpp};
  if (rule.layout == kLike)
    return Filled({"torch.empty_like(%%)", "at::empty_like(%, %)"},
                  {tensor, options});
  const Code sizes = writer.Of(rule.sizes, statements);
  if (rule.layout == kView) {
    const Code base = writer.Item(rule.model);
    const Code strides =
        writer.Of({rule.strides.begin(), rule.strides.end() - 1}, statements);
    const Code shift =
        rule.strides.back() == Constant(0)
            ? Code()
            : Filled(Both(" + %"), {writer.Of(rule.strides.back())});
    return Filled({"%.as_strided(%, %, %.storage_offset()%)",
                   "%.as_strided_symint(%, %, %.sym_storage_offset()%)"},
                  {base, sizes, strides, base, shift});
  }
  if (rule.layout == kStrided)
    return Filled(
        {"torch.empty_strided(%, %, %)", "at::empty_strided_symint(%, %, %)"},
        {sizes, writer.Of(rule.strides, statements), all_options});
  if (rule.layout == kOrdered)
    return Filled({"torch.empty_permuted(%, (%), %)",
                   "at::empty_permuted_symint(%, {%}, %)"},
                  {sizes, Both(absl::StrJoin(rule.order, ", ")), all_options});
  if (rule.layout == kFormatOf) {
    return Filled(
        {"torch.empty(%, %, "
         "memory_format=torch._prims_common.suggest_memory_format(%))",
         "at::empty_symint(%, %, %.suggest_memory_format())"},
        {sizes, all_options, writer.Item(rule.model)});
  }
  if (!rule.beside)
    return Filled({"torch.empty(%, %)", "at::empty_symint(%, %)"},
                  {sizes, all_options});
  if (keeps_dtype) options.cpp.clear();
  return Filled({"%.new_empty(%%)", keeps_dtype ? "%.new_empty_symint(%%)"
                                                : "%.new_empty_symint(%, %)"},
                {tensor, sizes, options});
}

}  // namespace faux::internal::derivation
