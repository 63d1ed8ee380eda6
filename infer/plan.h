// How the calls of one operator are answered, worked out once from its schema,
// its record and its registration.

#ifndef FAUX_INFER_PLAN_H_
#define FAUX_INFER_PLAN_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "ATen/core/function_schema.h"
#include "infer/registration.h"
#include "meta_kernels/core/registry.h"

namespace faux::internal {

// How a call on fake tensors gets its answer.
enum class Strategy : uint8_t {
  kRule,
  // Derived from the rule of the functional form.
  kInPlaceForm,
  kOutForm,
  // LibTorch's own composite kernel, whose calls come back to the hook.
  kDecompose,
  // The same for a kernel that autograd would decompose before the hook.
  kDecomposeImplicitly,
  // Outside ATen: the operator's own fake or Meta kernel.
  kThirdParty,
  // It neither takes nor returns a tensor.
  kPassBy,
  kUnsupported,
};

// Where the values of results come from.
enum class Source : uint8_t { kInputs, kRandom, kNowhere };

// What becomes of an argument's values.
enum class Effect : uint8_t {
  kRead,
  kUpdated,
  // Written without being read.
  kOverwritten,
  // Updated by known inputs, and assumed to be left alone by unknown ones.
  kRarelyUpdated,
};

// What the schema says of one argument.
struct Slot {
  enum class Type : uint8_t {
    kTensors,
    kScalar,
    kScalars,
    kIntegers,
    kDoubles,
    kLayout,
    kStorage,
    kOther,
  };
  Type type = Type::kOther;
  bool written = false;
  Effect effect = Effect::kRead;
  // The N of bool[N].
  uint8_t flag_count = 0;
  // Of the schema's type, without its `?`.
  c10::TypeKind kind = c10::TypeKind::AnyType;
  bool optional = false;
  // Null if it has none.
  const c10::IValue* default_value = nullptr;
};

struct Plan {
  bool follows_rule() const { return strategy <= Strategy::kOutForm; }

  const c10::FunctionSchema* schema = nullptr;
  const OperatorFacts* facts = nullptr;
  Strategy strategy = Strategy::kUnsupported;
  const Rule* rule = nullptr;
  // The calls that LibTorch's composite kernel makes, if Faux knows them.
  const Rule* composite = nullptr;
  // Whether the rule or those calls can answer with no tensor.
  bool direct = false;
  std::vector<Slot> arguments;
  std::vector<std::string_view> argument_names;
  // For each return, whether it is an argument that was written to.
  std::vector<uint8_t> returns_written;
  // Of a factory's layout, which follows its dtype. Negative if there is none.
  int layout_index = -1;
  size_t out_count = 0;
  bool writes = false;
  bool returns_tensors = false;
  // By its schema, so they share their base's version counter.
  bool returns_views = false;
  bool lifts_literal = false;
  Source source = Source::kInputs;
  // It needs the values of no tensor, or overwrites one.
  bool starts_values = false;
  // Such as t_, set_ and resize_.
  bool changes_layout_only = false;
  // Its rule may ask for a size that depends on values.
  bool dynamic_sizes = false;
  // Whether the dispatcher finds a real kernel if all tensors are on the CPU,
  // and if none is defined.
  bool runs_on_cpu = true;
  bool runs_without_tensors = true;
};

// The plan borrows from the schema.
Plan PlanFor(const Registration& op);

// One word for the user: "rule", "derived", "composite", "data-dependent",
// "no-tensors", "third-party", "unsupported", or the name of a layout.
std::string_view StatusOf(const Plan& plan);

}  // namespace faux::internal

#endif  // FAUX_INFER_PLAN_H_
