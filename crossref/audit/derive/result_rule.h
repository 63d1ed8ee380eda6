// How one result follows from a call.

#ifndef FAUX_CROSSREF_AUDIT_DERIVE_RESULT_RULE_H_
#define FAUX_CROSSREF_AUDIT_DERIVE_RESULT_RULE_H_

#include <optional>
#include <vector>

#include "crossref/audit/derive/formula.h"
#include "crossref/audit/derive/lab.h"

namespace faux::internal::derivation {

struct ResultRule {
  // The first four allocate. kOrdered has the dimensions in `order`, and the
  // last two have `strides`.
  enum class Layout : uint8_t {
    kContiguous,
    kLike,
    kFormatOf,
    kOrdered,
    kStrided,
    kView,
    kItself
  };
  enum class DtypeSource : uint8_t { kTensor, kFixed, kArgument, kPromoted };

  bool operator==(const ResultRule&) const = default;

  Returned::Kind kind = Returned::Kind::kNone;
  size_t position = 0;
  std::vector<SizeFormula> sizes = {};

  Layout layout = Layout::kContiguous;
  // The tensor that the layout follows.
  Place model = {};
  std::vector<int64_t> order = {};
  // A view's offset comes last.
  std::vector<SizeFormula> strides = {};

  DtypeSource dtype_source = DtypeSource::kFixed;
  Dtype dtype = c10::kFloat;
  Place dtype_of = {};
  Place promoted_with = {};

  // The tensor whose device it has. With none, it has `is_cuda`.
  std::optional<Place> beside = {};
  bool is_cuda = false;
};

bool ExplainsSizes(const ResultRule& rule, const Draft& draft,
                   const Returned& result);
bool ExplainsLayout(const ResultRule& rule, const Draft& draft,
                    const Returned& result);
bool ExplainsDtype(const ResultRule& rule, const Draft& draft,
                   const Returned& result);
bool Explains(const ResultRule& rule, const Draft& draft,
              const Returned& result);
bool Explains(const std::vector<ResultRule>& rules, const Sample& sample);

// The expression that makes the result, which may need `statements` first.
Code CodeOf(const ResultRule& rule, const Writer& writer,
            std::vector<Code>& statements);

}  // namespace faux::internal::derivation

#endif  // FAUX_CROSSREF_AUDIT_DERIVE_RESULT_RULE_H_
