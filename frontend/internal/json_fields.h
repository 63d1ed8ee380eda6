// The plain fields of the export schema. All throw for one that is malformed;
// none falls back on a default.

#ifndef FAUX_FRONTEND_INTERNAL_JSON_FIELDS_H_
#define FAUX_FRONTEND_INTERNAL_JSON_FIELDS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "ATen/core/ivalue.h"
#include "meta_kernels/core/tensor_meta.h"
#include "nlohmann/json.hpp"

namespace faux::internal {

using Json = nlohmann::json;

inline constexpr int kMostJsonDepth = 512;

Json ParseJson(std::string_view text);

const Json::array_t& ArrayOf(const Json& json);
const std::string& TextOf(const Json& json);
int64_t IntegerOf(const Json& json);
std::optional<int64_t> OptionalIntegerOf(const Json& json);
Dtype DtypeOf(const Json& json);
c10::Layout LayoutOf(const Json& json);
Device DeviceOf(const Json& json);

// A union is an object with one member.
std::pair<std::string_view, const Json&> CaseOf(const Json& json);

// An argument that mentions no value of the graph; empty for another case.
std::optional<c10::IValue> ConstantOf(std::string_view kind, const Json& json);

}  // namespace faux::internal

#endif  // FAUX_FRONTEND_INTERNAL_JSON_FIELDS_H_
