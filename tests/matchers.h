// What the tests share.

#ifndef FAUX_TESTS_MATCHERS_H_
#define FAUX_TESTS_MATCHERS_H_

#include <string>

#include "gmock/gmock.h"

namespace faux {

// Matches a callable that throws `Error`, with each part in its message.
template <typename Error, typename... Parts>
auto Raises(const Parts&... parts) {
  return testing::ThrowsMessage<Error>(
      testing::AllOf(testing::_, testing::HasSubstr(parts)...));
}

}  // namespace faux

#endif  // FAUX_TESTS_MATCHERS_H_
