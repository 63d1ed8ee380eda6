// The one place that has Faux's version. Packaging reads it from here.

#ifndef FAUX_BASE_VERSION_H_
#define FAUX_BASE_VERSION_H_

namespace faux::internal {

inline constexpr char kVersion[] = "0.1.0";

}  // namespace faux::internal

#endif  // FAUX_BASE_VERSION_H_
