#include "crossref/audit/report/reproducer.h"

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <functional>
#include <map>
#include <sstream>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "fake/dispatch/operator.h"
#include "fake/tensor/call_text.h"

namespace faux::internal {

namespace {

class CallWriter {
 public:
  explicit CallWriter(bool values) : values_(values) {}

  std::string Call(const ParsedCall& call) {
    std::vector<std::string> parts;
    bool by_name = false;
    for (size_t i = 0; i < call.arguments.size(); ++i) {
      const c10::Argument& argument = call.op->schema().arguments()[i];
      const std::string text = Value(argument, call.arguments[i]);
      by_name |= argument.kwarg_only() || argument.default_value();
      if (argument.default_value() &&
          text == Value(argument, {*argument.default_value()})) {
        continue;
      }
      parts.push_back(by_name ? absl::StrCat(argument.name(), "=", text)
                              : text);
    }
    return absl::StrCat(call.op->name(), "(", absl::StrJoin(parts, ", "), ")");
  }

 private:
  std::string Value(const c10::Argument& argument, const Literal& literal) {
    if (const auto* value = std::get_if<c10::IValue>(&literal.value)) {
      const std::string_view name = EnumName(argument, *value);
      return name.empty() ? DescribeValue(*value) : std::string(name);
    }
    if (const auto* name = std::get_if<Literal::Name>(&literal.value))
      return name->text;
    if (const auto* tensor = std::get_if<TensorLiteral>(&literal.value))
      return Tensor(*tensor);
    std::vector<std::string> items;
    for (const Literal& item : std::get<std::vector<Literal>>(literal.value)) {
      items.push_back(Value(argument, item));
    }
    return absl::StrCat("[", absl::StrJoin(items, ", "), "]");
  }

  std::string Tensor(const TensorLiteral& tensor) {
    std::ostringstream out;
    PrintTensor(out, tensor.Meta(),
                tensor.storage
                    ? storages_.try_emplace(*tensor.storage, storages_.size())
                          .first->second
                    : -1);
    std::string text = out.str();
    if (!values_) return text;
    const auto add = [&](std::string_view field) {
      const bool open = text.ends_with('}');
      if (open) text.pop_back();
      absl::StrAppend(&text, open ? ", " : "{", field, "}");
    };
    const auto add_list = [&](const char* name, c10::ArrayRef<double> all) {
      const auto used =
          all.slice(0, Min(std::ssize(all), tensor.meta.numel()).value());
      if (used.empty()) return;
      add(absl::StrCat(name, "=[",
                       absl::StrJoin(used, ", ",
                                     [&](std::string* to, double value) {
                                       absl::StrAppend(
                                           to, NumberText(value,
                                                          tensor.meta.dtype));
                                     }),
                       "]"));
    };
    add_list("values", tensor.values);
    if (tensor.meta.is_complex()) add_list("imag", tensor.imag);
    if (tensor.eye) add("eye");
    return text;
  }

  const bool values_;
  std::map<int64_t, int> storages_;
};

}  // namespace

std::string NumberText(double value, Dtype dtype) {
  char buffer[32];
  char* const end = std::end(buffer);
  if (IsIntegralOrBool(dtype)) {
    return {buffer,
            std::to_chars(buffer, end, value, std::chars_format::fixed, 0).ptr};
  }
  return {buffer,
          c10::toRealValueType(dtype) == kDouble
              ? std::to_chars(buffer, end, value).ptr
              : std::to_chars(buffer, end, static_cast<float>(value)).ptr};
}

std::string TextOf(const ParsedCall& call, bool values) {
  return CallWriter(values).Call(call);
}

std::string KeyOf(const Trial& trial) {
  std::string key =
      absl::StrCat(TextOf(trial.call, false), trial.autocast ? " autocast" : "",
                   trial.no_grad ? " no_grad" : "");
  for (const TensorLiteral* tensor : TensorsOf(trial.call)) {
    for (const std::vector<double>* part : {&tensor->values, &tensor->imag}) {
      const std::string_view sample(
          reinterpret_cast<const char*>(part->data()),
          sizeof(double) * std::min<size_t>(part->size(), 256));
      absl::StrAppend(&key, " ", std::hash<std::string_view>()(sample));
    }
  }
  return key;
}

std::string CppReproducer(const Trial& trial, const Finding& finding,
                          const AuditOptions& options,
                          std::string_view subject) {
  if (subject == "torch" || HasOpaqueTensor(trial.call) ||
      IsFunction(trial.op()))
    return "";
  std::string code;
  if (trial.no_grad) code += "const at::NoGradGuard no_grad;\n";
  if (trial.autocast) {
    absl::StrAppend(&code, "at::autocast::set_autocast_enabled(at::k",
                    DeviceOf(trial.call).is_cuda() ? "CUDA" : "CPU",
                    ", true);\n");
  }
  // A string argument may hold what would end the literal.
  const std::string call = TextOf(trial.call, /*values=*/true);
  std::string fence;
  while (call.find(")" + fence + "\"") != std::string::npos) fence += "x";
  absl::StrAppend(&code, "EXPECT_THAT(faux::AuditCall(R\"", fence, "(", call,
                  ")", fence);
  absl::StrAppend(
      &code, "\", {",
      subject == "meta" ? ".subject = faux::Subject::kMeta, " : "",
      subject == "symbolic" ? ".subject = faux::Subject::kSymbolic, " : "",
      options.vary ? ".vary = true" : ".vary = false");
  if (finding.check == "dtypes") {
    absl::StrAppend(&code, ", .claimed_dtypes = {",
                    absl::StrJoin(options.claimed_dtypes, ", ",
                                  [](std::string* to, Dtype dtype) {
                                    absl::StrAppend(to, "at::k",
                                                    c10::toString(dtype));
                                  }),
                    "}");
  }
  if (!options.gradients) code += ", .gradients = false";
  if (options.reference) code += ", .reference = reference";
  for (const auto& [name, pins] :
       {std::pair("pin", options.pin),
        std::pair("pin_values", options.pin_values)}) {
    if (pins.empty()) continue;
    absl::StrAppend(&code, ", .", name, " = {\"", absl::StrJoin(pins, "\", \""),
                    "\"}");
  }
  if (finding.field == "hang")
    absl::StrAppend(&code, ", .timeout_seconds = ", options.timeout_seconds);
  if (options.strict) code += ", .strict = true";
  return code + "}), faux::IsClean());";
}

}  // namespace faux::internal
