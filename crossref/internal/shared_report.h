// The report of a mode, which backward passes add to from other threads.

#ifndef FAUX_CROSSREF_INTERNAL_SHARED_REPORT_H_
#define FAUX_CROSSREF_INTERNAL_SHARED_REPORT_H_

#include <mutex>

#include "crossref/internal/compare.h"
#include "crossref/report.h"

namespace faux::internal {

class SharedReport {
 public:
  explicit SharedReport(bool keep_going) : keep_going_(keep_going) {}

  // Unless it keeps going, it then throws the first finding as MismatchError.
  void Record(const Operator& op, Verdict verdict);

  Report Copy() const;

 private:
  const bool keep_going_;
  mutable std::mutex mutex_;
  Report report_;
};

}  // namespace faux::internal

#endif  // FAUX_CROSSREF_INTERNAL_SHARED_REPORT_H_
