#include "crossref/audit/report/python_arguments.h"

#include <algorithm>
#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/printable.h"
#include "c10/util/StringUtil.h"
#include "crossref/audit/report/reproducer.h"
#include "crossref/internal/copies.h"
#include "fake/dispatch/operator.h"
#include "fake/tensor/call_text.h"
#include "fake/tensor/tensor.h"
#include "meta_kernels/core/strides.h"

namespace faux::internal {

namespace {

std::string FloatCode(const std::string& text) {
  const bool special = text.find_first_of("ni") != std::string::npos;
  return special ? absl::StrCat("float(\"", text, "\")") : text;
}

std::string ValuesCode(const at::Tensor& flat) {
  const Dtype dtype = flat.scalar_type();
  const at::Tensor wide =
      flat.to(c10::kCPU, flat.is_complex() ? kComplexDouble : kDouble);
  const auto* next = static_cast<const double*>(wide.const_data_ptr());
  std::vector<std::string> numbers;
  for (int64_t i = 0; i < wide.numel(); ++i) {
    std::string& number =
        numbers.emplace_back(FloatCode(NumberText(*next++, dtype)));
    if (!flat.is_complex()) continue;
    number = absl::StrCat("complex(", number, ", ",
                          FloatCode(NumberText(*next++, dtype)), ")");
  }
  return absl::StrCat("[", absl::StrJoin(numbers, ", "), "]");
}

class ArgumentWriter : public PythonArguments {
 public:
  explicit ArgumentWriter(const ParsedCall& call) : literals_(TensorsOf(call)) {
    const Stack arguments = Materialize(call);
    bool by_name = false;
    for (size_t i = 0; i < arguments.size(); ++i) {
      const c10::Argument& argument = call.op->schema().arguments()[i];
      by_name |= argument.kwarg_only() || IsDefault(argument, arguments[i]);
      if (IsDefault(argument, arguments[i])) continue;
      const std::string_view name = EnumName(argument, arguments[i]);
      const std::string code =
          name.empty() ? Value(arguments[i]) : absl::StrCat("torch.", name);
      (by_name ? named : positional)
          .push_back(by_name ? absl::StrCat("\"", argument.name(), "\": ", code)
                             : code);
      by_argument[argument.name()] = code;
    }
  }

 private:
  std::string Value(const c10::IValue& value) {
    if (value.isTensor() && value.toTensor().defined())
      return Tensor(value.toTensor());
    if (value.isDouble()) return FloatCode(DescribeValue(value));
    if (value.isString()) return StringCode(value.toStringView());
    if (value.isDevice())
      return absl::StrCat("torch.device(\"", DescribeValue(value), "\")");
    if (!value.isList()) return DescribeValue(value);
    std::vector<std::string> items;
    for (const c10::IValue& item : value.toListRef())
      items.push_back(Value(item));
    return absl::StrCat("[", absl::StrJoin(items, ", "), "]");
  }

  std::string Tensor(const at::Tensor& tensor) {
    const TensorMeta meta = MetaOf(tensor);
    if (meta.wrapped_number) return Value(tensor.item());
    const TensorLiteral& literal = *literals_[next_literal_++];
    std::string& name = names_[meta.origin];
    if (!name.empty()) return name;
    name = tensor_names.emplace_back(absl::StrCat("t", tensor_names.size()));
    const Size count = meta.storage.nbytes / meta.itemsize();
    const bool plain = !literal.storage &&
                       meta.strides == FormatStrides(meta.sizes) &&
                       meta.offset == 0 && count == meta.numel();
    const std::string sizes = c10::str(Sizes(meta.sizes));
    std::string code =
        Storage(tensor, literal, plain ? sizes : c10::str(count));
    if (literal.storage) {
      std::string& base = names_[meta.storage.id];
      if (base.empty()) {
        base = name + "_base";
        statements.push_back(absl::StrCat(base, " = ", code));
      }
      code = base;
    }
    if (!plain) {
      absl::StrAppend(&code, ".as_strided(", sizes, ", ",
                      c10::str(Sizes(meta.strides)), ", ", meta.offset.value(),
                      ")");
    }
    if (meta.conj) code += ".conj()";
    if (meta.neg) code += "._neg_view()";
    if (meta.requires_grad) code += ".requires_grad_()";
    statements.push_back(absl::StrCat(name, " = ", code));
    return name;
  }

  static std::string Storage(const at::Tensor& tensor,
                             const TensorLiteral& literal,
                             const std::string& sizes) {
    const TensorMeta meta = MetaOf(tensor);
    const std::string options =
        absl::StrCat(", dtype=torch.", DtypeName(meta.dtype),
                     meta.device.is_cpu()
                         ? ""
                         : absl::StrCat(", device=\"", meta.device.str(), "\""),
                     ")");
    const bool random = literal.values.empty() && !literal.eye && !meta.neg &&
                        (kFloating | kComplex).has(meta.dtype);
    if (random || meta.storage.nbytes == 0) {
      return absl::StrCat(random ? "torch.rand(" : "torch.empty(", sizes,
                          options);
    }
    const int64_t count = tensor.numel();
    const auto period =
        static_cast<int64_t>(std::max<size_t>(literal.values.size(), 1));
    if (sizes.starts_with("[") && count > 2 * period && !meta.is_complex() &&
        !literal.eye && meta.dtype != kBool) {
      return absl::StrCat(
          "torch.tensor(", ValuesCode(WholeStorage(tensor).slice(0, 0, period)),
          options,
          absl::StrCat(".repeat(", count / period + 1, ")[:", count, "].view(",
                       sizes, ").clone()"));
    }
    // A copy, since FakeTensorMode would compute on a literal's values.
    return absl::StrCat("torch.empty(", sizes, options, ".copy_(torch.tensor(",
                        ValuesCode(WholeStorage(tensor)), options, ".view(",
                        sizes, "))");
  }

  const std::vector<const TensorLiteral*> literals_;
  size_t next_literal_ = 0;
  std::map<const void*, std::string> names_;
};

}  // namespace

std::string StringCode(std::string_view text) {
  return absl::StrCat(
      "\"",
      Printable(absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"\"", "\\\""}})),
      "\"");
}

PythonArguments WriteArguments(const ParsedCall& call) {
  ArgumentWriter writer(call);
  return std::move(static_cast<PythonArguments&>(writer));
}

}  // namespace faux::internal
