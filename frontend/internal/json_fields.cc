#include "frontend/internal/json_fields.h"

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/check.h"

namespace faux::internal {
namespace {

// The schema's numbers for these, from 1 on.
constexpr Dtype kDtypes[] = {
    kByte,          kChar,  kShort,   kInt,         kLong,
    kHalf,          kFloat, kDouble,  kComplexHalf, kComplexFloat,
    kComplexDouble, kBool,  kBFloat16};
// From 28 on.
constexpr Dtype kLaterDtypes[] = {c10::kUInt16,          c10::kFloat8_e4m3fn,
                                  c10::kFloat8_e5m2,     c10::kFloat8_e4m3fnuz,
                                  c10::kFloat8_e5m2fnuz, c10::kFloat8_e8m0fnu,
                                  c10::kUInt32,          c10::kUInt64};
constexpr c10::Layout kLayouts[] = {
    c10::kSparse,    c10::kSparseCsr, c10::kSparseCsc, c10::kSparseBsr,
    c10::kSparseBsc, c10::kMkldnn,    c10::kStrided};
constexpr MemoryFormat kFormats[] = {
    MemoryFormat::Contiguous, MemoryFormat::ChannelsLast,
    MemoryFormat::ChannelsLast3d, MemoryFormat::Preserve};

template <typename Enum, size_t kCount>
Enum Lookup(const char* what, const Enum (&all)[kCount], int64_t first,
            const Json& json) {
  const int64_t number = IntegerOf(json);
  if (number < first || number >= first + std::ssize(all)) {
    ThrowUnsupported(
        {"the ", what, " with the number ", number, " is not known"});
  }
  return all[number - first];
}

void Expect(bool fits, const char* what, const Json& json) {
  FAUX_CHECK_VALUE(fits, "the graph is malformed: it has ",
                   json.is_primitive() ? json.dump().substr(0, 40)
                                       : absl::StrCat("an ", json.type_name()),
                   " in place of ", what);
}

// Infinities and NaN are strings.
double RealOf(const Json& json) {
  if (json.is_number()) return json.get<double>();
  double value = 0;
  Expect(absl::SimpleAtod(TextOf(json), &value), "a number", json);
  return value;
}

// Before the parser builds a tree of it.
void CheckDepth(std::string_view text) {
  int depth = 0;
  bool quoted = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '\\') ++i;
    if (c == '"') quoted = !quoted;
    if (quoted) continue;
    if (c == ']' || c == '}') --depth;
    FAUX_CHECK_VALUE((c != '[' && c != '{') || ++depth <= kMostJsonDepth,
                     "the graph is nested beyond the limit of ", kMostJsonDepth,
                     " levels");
  }
}

}  // namespace

Json ParseJson(std::string_view text) {
  CheckDepth(text);
  return Json::parse(text);
}

const Json::array_t& ArrayOf(const Json& json) {
  Expect(json.is_array(), "a list", json);
  return json.get_ref<const Json::array_t&>();
}

const std::string& TextOf(const Json& json) {
  Expect(json.is_string(), "a string", json);
  return json.get_ref<const std::string&>();
}

int64_t IntegerOf(const Json& json) {
  Expect(json.is_number_integer() &&
             (!json.is_number_unsigned() || json.get<int64_t>() >= 0),
         "a 64-bit integer", json);
  return json.get<int64_t>();
}

std::optional<int64_t> OptionalIntegerOf(const Json& json) {
  return json.is_null() ? std::nullopt : std::optional(IntegerOf(json));
}

Dtype DtypeOf(const Json& json) {
  return IntegerOf(json) < 28 ? Lookup("dtype", kDtypes, 1, json)
                              : Lookup("dtype", kLaterDtypes, 28, json);
}

c10::Layout LayoutOf(const Json& json) {
  return Lookup("layout", kLayouts, 1, json);
}

Device DeviceOf(const Json& json) {
  const std::optional<int64_t> index = OptionalIntegerOf(json.at("index"));
  const std::string& type = TextOf(json.at("type"));
  Expect(index.value_or(0) >= 0 && index.value_or(0) <= INT8_MAX,
         "a device's index", json.at("index"));
  return {index ? absl::StrCat(type, ":", *index) : type};
}

std::pair<std::string_view, const Json&> CaseOf(const Json& json) {
  Expect(json.is_object() && json.size() == 1, "an object with one member",
         json);
  const auto& [kind, value] = *json.get_ref<const Json::object_t&>().begin();
  return {kind, value};
}

std::optional<c10::IValue> ConstantOf(std::string_view kind, const Json& json) {
  if (kind == "as_none") return c10::IValue();
  if (kind == "as_int") return IntegerOf(json);
  if (kind == "as_float") return RealOf(json);
  if (kind == "as_bool") return json.get<bool>();
  if (kind == "as_string") return TextOf(json);
  if (kind == "as_scalar_type") return DtypeOf(json);
  if (kind == "as_layout") return LayoutOf(json);
  if (kind == "as_device") return DeviceOf(json);
  if (kind == "as_memory_format")
    return Lookup("memory format", kFormats, 1, json);
  if (kind == "as_complex") {
    return c10::complex<double>(RealOf(json.at("real")),
                                RealOf(json.at("imag")));
  }
  return std::nullopt;
}

}  // namespace faux::internal
