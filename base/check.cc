#include "base/check.h"

#include <ostream>
#include <sstream>
#include <string>

#include "base/errors.h"
#include "c10/util/Exception.h"

namespace faux::internal {
namespace {

std::string Join(Message message) {
  std::ostringstream out;
  out << std::boolalpha;
  for (const MessagePart& part : message) part.Print(out);
  return out.str();
}

}  // namespace

void MessagePart::PrintText(std::ostream& out, const void* text) {
  out << static_cast<const char*>(text);
}

void ThrowRuntimeError(Message message) { throw c10::Error(Join(message)); }

void ThrowIndexError(Message message) { throw c10::IndexError(Join(message)); }

void ThrowValueError(Message message) { throw c10::ValueError(Join(message)); }

void ThrowTypeError(Message message) { throw c10::TypeError(Join(message)); }

void ThrowLinAlgError(Message message) {
  throw c10::LinAlgError(Join(message));
}

void ThrowNotImplementedError(Message message) {
  throw c10::NotImplementedError(Join(message));
}

void ThrowUnsupported(Message message) {
  Throw({ErrorKind::kUnsupported, Join(message)});
}

void ThrowDataDependent(Message message) {
  Throw({ErrorKind::kDataDependent, Join(message)});
}

}  // namespace faux::internal
