#include "fake/tensor/call_text.h"

#include <charconv>
#include <cstddef>
#include <ostream>
#include <sstream>
#include <string>
#include <string_view>

#include "base/check.h"
#include "fake/tensor/layouts.h"
#include "fake/tensor/tensor.h"
#include "meta_kernels/core/dtypes.h"

namespace faux::internal {
namespace {

// The shortest text that reads back as the same double, and not as an integer.
void PrintDouble(std::ostream& out, double value) {
  char buffer[32];
  const std::string_view text(
      buffer, std::to_chars(buffer, std::end(buffer), value).ptr);
  out << text << (text.find_first_of(".en") == std::string::npos ? ".0" : "");
}

bool IsStrided(const at::Tensor& tensor) {
  return tensor.has_storage() && !HasOtherLayout(tensor.key_set());
}

}  // namespace

bool IsDefault(const c10::Argument& argument, const c10::IValue& value) {
  const auto& fallback = argument.default_value();
  if (!fallback) return false;
  if (fallback->isNone()) {
    return value.isNone() || (value.isTensor() && !value.toTensor().defined());
  }
  return fallback->tagKind() == value.tagKind() && *fallback == value;
}

std::string_view EnumName(const c10::Argument& argument,
                          const c10::IValue& value) {
  if (!value.isInt()) return {};
  c10::TypePtr type = argument.real_type();
  if (const auto optional = type->cast<c10::OptionalType>()) {
    type = optional->getElementType();
  }
  const int64_t number = value.toInt();
  const auto name_in = [&](c10::ArrayRef<const char*> names) {
    return number >= 0 && number < std::ssize(names) ? names[number] : "";
  };
  switch (type->kind()) {
    case c10::TypeKind::ScalarTypeType:
      return DtypeName(value.toScalarType());
    case c10::TypeKind::MemoryFormatType:
      return name_in(kMemoryFormatNames);
    case c10::TypeKind::LayoutType:
      return name_in(kLayoutNames);
    default:
      return {};
  }
}

void ValuePrinter::Count(Values values) {
  ForEachTensor(values, [&](const at::Tensor& tensor) {
    if (!IsStrided(tensor)) return;
    ++storages_[tensor.storage().unsafeGetStorageImpl()].count;
  });
}

void ValuePrinter::PrintTensor(std::ostream& out, const at::Tensor& tensor) {
  if (!tensor.defined()) {
    out << "None";
  } else if (const auto* layout = MemberLayout::Of(tensor.key_set())) {
    layout->Print(out, tensor);
  } else if (!IsStrided(tensor)) {
    out << OtherLayoutName(tensor.key_set()) << " "
        << DtypeName(tensor.scalar_type());
    if (!tensor.is_nested()) out << tensor.sym_sizes();
  } else {
    Use& use = storages_[tensor.storage().unsafeGetStorageImpl()];
    if (use.count > 1 && use.number < 0) use.number = next_number_++;
    internal::PrintTensor(out, MetaOf(tensor), use.number);
  }
}

void ValuePrinter::Print(std::ostream& out, const c10::IValue& value) {
  if (value.isTensor()) {
    PrintTensor(out, value.toTensor());
  } else if (value.isList()) {
    const char* separator = "";
    out << "[";
    for (const c10::IValue& item : value.toListRef()) {
      out << std::exchange(separator, ", ");
      Print(out, item);
    }
    out << "]";
  } else if (value.isDouble()) {
    PrintDouble(out, value.toDouble());
  } else if (value.isComplexDouble()) {
    out << "complex(";
    PrintDouble(out, value.toComplexDouble().real());
    out << ", ";
    PrintDouble(out, value.toComplexDouble().imag());
    out << ")";
  } else if (value.isString()) {
    out << '"' << value.toStringView() << '"';
  } else if (value.isStorage()) {
    out << MetaOf(value.toStorage());
  } else if (value.isStream()) {
    out << value.toStream().device();
  } else if (value.isGenerator()) {
    out << "None";
  } else {
    out << value;
  }
}

void ValuePrinter::PrintCall(std::ostream& out,
                             const c10::FunctionSchema& schema,
                             Values arguments) {
  out << schema.operator_name() << "(";
  const char* separator = "";
  bool by_name = false;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const c10::Argument& argument = schema.arguments()[i];
    by_name |= argument.kwarg_only() || argument.default_value().has_value();
    if (IsDefault(argument, arguments[i])) continue;
    out << std::exchange(separator, ", ");
    if (by_name) out << argument.name() << "=";
    const std::string_view name = EnumName(argument, arguments[i]);
    out << name;
    if (name.empty()) Print(out, arguments[i]);
  }
  out << ")";
}

std::string DescribeCall(const c10::FunctionSchema& schema, Values values) {
  const Values arguments =
      values.slice(values.size() - schema.arguments().size());
  ValuePrinter printer;
  printer.Count(arguments);
  std::ostringstream out;
  printer.PrintCall(out, schema, arguments);
  return out.str();
}

void RethrowWithCall(const c10::FunctionSchema& schema, Values values) {
  try {
    throw;
  } catch (const OwnError& error) {
    Throw(error, " (in " + DescribeCall(schema, values) + ")");
  } catch (c10::Error& error) {
    error.add_context("in " + DescribeCall(schema, values));
    throw;
  }
}

std::string DescribeValue(const c10::IValue& value) {
  std::ostringstream out;
  ValuePrinter().Print(out, value);
  return out.str();
}

}  // namespace faux::internal
