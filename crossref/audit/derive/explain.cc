#include "crossref/audit/derive/explain.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "crossref/audit/derive/fitting.h"

namespace faux::internal::derivation {
namespace {

using enum SizeFormula::Kind;
using Formulas = std::vector<SizeFormula>;

SizeFormula AmountAt(Place place) { return {.kind = kAmount, .place = place}; }

template <typename Function>
Column ColumnOf(const Samples& samples, const Function& function) {
  Column column;
  for (const Sample& sample : samples.plain) column.push_back(function(sample));
  return column;
}

// Those that vary, each once.
std::vector<Term> AtomsOf(const Samples& samples) {
  const Draft& first = samples.plain[0].draft;
  Formulas formulas;
  for (size_t i = 0; i < first.operands.size(); ++i) {
    const Operand& operand = first.operands[i];
    if (operand.kind == Operand::Kind::kNumbers && operand.numbers.size() > 2)
      formulas.push_back({.kind = kSumOfList, .place = {i}});
    if (operand.kind != Operand::Kind::kTensors || operand.tensors.size() < 2)
      continue;
    for (int64_t dim = -operand.tensors[0].rank(); dim < 0; ++dim)
      formulas.push_back({.kind = kSumOfList, .place = {i, 0, dim}});
  }
  for (const Place place : first.Amounts()) formulas.push_back(AmountAt(place));
  for (const Place place : first.Tensors())
    formulas.push_back({.kind = kElements, .place = place});
  std::vector<Term> atoms;
  for (const SizeFormula& formula : formulas) {
    if (!ValueOf(formula, first)) continue;
    Column values = ColumnOf(samples, [&](const Sample& sample) {
      return ValueOf(formula, sample.draft).value_or(0);
    });
    if (std::ranges::min(values) < std::ranges::max(values) &&
        std::ranges::count(atoms, values, &Term::values) == 0)
      atoms.push_back({formula, std::move(values)});
  }
  return atoms;
}

// Where no rule suits all dtypes, programs need the floating ones most.
int64_t WeightOf(const Sample& sample) {
  const auto is_floating = [&](Place place) {
    return c10::isFloatingType(sample.draft.tensor(place).dtype);
  };
  return std::ranges::any_of(sample.draft.Tensors(), is_floating) ? 4 : 1;
}

class Explainer {
 public:
  Explainer(const Samples& samples, Lab& lab)
      : samples_(samples),
        first_(samples.plain[0]),
        lab_(lab),
        atoms_(AtomsOf(samples)) {}

  std::optional<ResultRule> RuleFor(size_t index, std::string& trouble) {
    const Returned& example = first_.results[index];
    ResultRule rule = {.kind = example.kind,
                       .position = example.position,
                       .is_cuda = example.is_cuda};
    for (size_t dim = 0; dim < example.sizes.size(); ++dim) {
      const Column wanted = ColumnOf(samples_, [&](const Sample& sample) {
        return sample.results[index].sizes[dim];
      });
      const std::optional<SizeFormula> size =
          samples_.dynamic.contains({index, dim}) ? Dynamic(wanted)
                                                  : FormulaFor(wanted);
      trouble =
          absl::StrCat("no formula gives size ", dim, " of result ", index);
      if (!size) return std::nullopt;
      rule.sizes.push_back(*size);
    }
    if (example.kind != Returned::Kind::kTensor) return rule;
    trouble = absl::StrCat("no rule gives the dtype of result ", index);
    if (!ChooseBest(rule, index, DtypeRules(rule, index), samples_.other_dtypes,
                    ExplainsDtype))
      return std::nullopt;
    trouble = absl::StrCat(
        "no rule gives the strides or the aliasing of result ", index);
    if (!ChooseBest(rule, index, LayoutRules(rule, index),
                    samples_.other_layouts, ExplainsLayout) &&
        !ChooseBest(rule, index, StridedRules(rule, index), {}, ExplainsLayout))
      return std::nullopt;
    std::vector<Place> tensors = first_.draft.Tensors();
    if (rule.dtype_source == ResultRule::DtypeSource::kTensor)
      tensors.insert(tensors.begin(), rule.dtype_of);
    std::erase_if(tensors, [&](Place place) {
      return first_.draft.tensor(place).device.is_cuda() != example.is_cuda;
    });
    if (!tensors.empty()) rule.beside = tensors[0];
    rule.sizes = Generalized(std::move(rule.sizes));
    for (SizeFormula& stride : rule.strides) Recount(stride, std::nullopt);
    return rule;
  }

 private:
  SizeFormula Dynamic(const Column& wanted) {
    return {
        .kind = kDynamic,
        .number = dynamic_.try_emplace(wanted, dynamic_.size()).first->second};
  }

  // Whether the wanted number stayed the same in some change of this atom, and
  // in all.
  bool IsIdle(const Term& atom, const Column& wanted) const {
    bool has_changed = false;
    for (const auto& [a, b] : samples_.neighbours) {
      if (atom.values[a] == atom.values[b] || wanted[a] == kAnyValue ||
          wanted[b] == kAnyValue)
        continue;
      if (wanted[a] != wanted[b]) return false;
      has_changed = true;
    }
    return has_changed;
  }

  std::optional<SizeFormula> FormulaFor(const Column& wanted) const {
    std::optional<SizeFormula> found;
    lab_.SearchOnce(
        absl::StrCat(KeyOf(first_.draft), absl::StrJoin(wanted, " ")),
        [&] { return (found = Searched(wanted)).has_value(); });
    return found;
  }

  std::optional<SizeFormula> Searched(const Column& wanted) const {
    const auto spend = [&](double seconds) { lab_.Spend(seconds); };
    std::vector<Term> atoms = atoms_;
    // A count of elements is a product of others, and so only for a size that
    // follows each.
    const auto is_needless = [&](const Term& atom) {
      const bool has_idle_size =
          atom.formula.kind == kElements &&
          std::ranges::any_of(atoms_, [&](const Term& other) {
            return other.formula.kind == kAmount &&
                   other.formula.place.argument ==
                       atom.formula.place.argument &&
                   IsIdle(other, wanted);
          });
      return has_idle_size || IsIdle(atom, wanted);
    };
    std::erase_if(atoms, is_needless);
    if (std::optional<SizeFormula> found = Fit(wanted, atoms, spend))
      return found;
    atoms = atoms_;
    std::erase_if(
        atoms, [](const Term& atom) { return atom.formula.kind == kElements; });
    return atoms.size() <= 5 ? Fit(wanted, atoms, spend) : std::nullopt;
  }

  template <typename Check>
  bool ChooseBest(ResultRule& best, size_t index,
                  const std::vector<ResultRule>& rules,
                  const std::vector<Sample>& others, const Check& check) const {
    int64_t most = -1;
    for (const ResultRule& rule : rules) {
      const auto explains = [&](const Sample& sample) {
        return sample.results.size() > index &&
               check(rule, sample.draft, sample.results[index]);
      };
      if (!std::ranges::all_of(samples_.plain, explains)) continue;
      int64_t count = 0;
      for (const Sample& other : others)
        count += explains(other) ? WeightOf(other) : 0;
      if (count > most) {
        most = count;
        best = rule;
      }
    }
    return most >= 0;
  }

  std::vector<ResultRule> DtypeRules(ResultRule rule, size_t index) const {
    using enum ResultRule::DtypeSource;
    std::vector<ResultRule> rules;
    const auto add = [&](ResultRule::DtypeSource source, Place first = {},
                         Place second = {}) {
      rules.push_back(rule);
      rules.back().dtype_source = source;
      rules.back().dtype_of = first;
      rules.back().promoted_with = second;
      if (source == kFixed) rules.back().dtype = first_.results[index].dtype;
    };
    const auto& arguments = lab_.op().schema().arguments();
    for (size_t i = 0; i < arguments.size(); ++i) {
      if (arguments[i].real_type()->str().starts_with("ScalarType"))
        add(kArgument, {i});
    }
    const std::vector<Place> tensors = first_.draft.Tensors();
    for (const Place place : tensors) add(kTensor, place);
    add(kFixed);
    for (size_t i = 1; i < std::min<size_t>(tensors.size(), 4); ++i)
      add(kPromoted, tensors[0], tensors[i]);
    return rules;
  }

  std::vector<ResultRule> LayoutRules(const ResultRule& rule,
                                      size_t index) const {
    using enum ResultRule::Layout;
    std::vector<ResultRule> rules = {rule};
    for (const ResultRule::Layout layout : {kLike, kFormatOf, kItself}) {
      for (const Place place : first_.draft.Tensors()) {
        if (first_.draft.tensor(place).device.is_cuda() != rule.is_cuda)
          continue;
        rules.push_back(rule);
        rules.back().layout = layout;
        rules.back().model = place;
      }
    }
    // The order shows where no size is 1.
    const auto least_size = [&](const Sample& sample) {
      const Column& sizes = sample.results[index].sizes;
      return sizes.empty() ? 0 : std::ranges::min(sizes);
    };
    const Returned& shown =
        std::ranges::max_element(samples_.plain, {}, least_size)
            ->results[index];
    ResultRule& ordered = rules.emplace_back(rule);
    ordered.layout = kOrdered;
    ordered.order.resize(shown.sizes.size());
    std::iota(ordered.order.begin(), ordered.order.end(), 0);
    std::ranges::stable_sort(ordered.order, std::greater(),
                             [&](int64_t dim) { return shown.strides[dim]; });
    return rules;
  }

  std::vector<ResultRule> StridedRules(ResultRule rule, size_t index) const {
    const Returned& example = first_.results[index];
    const bool is_view = example.base >= 0;
    rule.layout =
        is_view ? ResultRule::Layout::kView : ResultRule::Layout::kStrided;
    if (is_view) rule.model = first_.draft.Tensors()[example.base];
    // as_strided keeps the dtype.
    if (is_view && example.dtype != first_.draft.tensor(rule.model).dtype)
      return {};
    for (size_t dim = 0; dim < example.sizes.size() + (is_view ? 1 : 0);
         ++dim) {
      const std::optional<SizeFormula> stride =
          FormulaFor(ColumnOf(samples_, [&](const Sample& sample) {
            const Returned& result = sample.results[index];
            if (std::ranges::count(result.sizes, 0) > 0) return kAnyValue;
            if (dim == result.sizes.size()) return result.offset;
            return result.sizes[dim] > 1 ? result.strides[dim] : kAnyValue;
          }));
      if (!stride) return {};
      rule.strides.push_back(*stride);
    }
    return {rule};
  }

  // Counts the first dimensions from the front, and names one by
  // `dim_argument`.
  void Recount(SizeFormula& formula, std::optional<size_t> dim_argument) const {
    for (SizeFormula& part : formula.parts) Recount(part, dim_argument);
    const TensorDraft* tensor = first_.draft.FindTensor(formula.place);
    if ((formula.kind != kAmount && formula.kind != kSumOfList) ||
        tensor == nullptr)
      return;
    const int64_t front = formula.place.dim + tensor->rank();
    const int64_t named =
        dim_argument ? first_.draft.operands[*dim_argument].other.toInt()
                     : INT64_MAX;
    if (named == front || named == formula.place.dim) {
      formula.dim_argument = dim_argument;
      formula.place.dim = 0;
    } else if (2 * front < tensor->rank()) {
      formula.place.dim = front;
    }
  }

  bool IsSizeOf(const SizeFormula& formula, Place tensor, int64_t dim) const {
    tensor.dim = dim;
    return std::ranges::all_of(samples_.plain, [&](const Sample& sample) {
      return sample.draft.Get(tensor) &&
             ValueOf(formula, sample.draft) == sample.draft.Get(tensor);
    });
  }

  std::optional<SizeFormula> AsEdit(const Formulas& sizes, Place tensor,
                                    size_t argument) const {
    const int64_t rank = first_.draft.tensor(tensor).rank();
    const int64_t given = first_.draft.operands[argument].other.toInt();
    const int64_t dim = given < 0 ? given + rank : given;
    const int64_t removed = rank - std::ssize(sizes);
    if (dim < 0 || dim >= rank || removed < 0 || removed > 1)
      return std::nullopt;
    for (int64_t i = 0; i < rank; ++i) {
      if (i != dim && !IsSizeOf(sizes[i < dim ? i : i - removed], tensor, i))
        return std::nullopt;
    }
    SizeFormula edit = {
        .kind = kEdit, .place = tensor, .dim_argument = argument};
    if (removed == 0 && IsSizeOf(sizes[dim], tensor, dim)) return std::nullopt;
    if (removed == 0) Recount(edit.parts.emplace_back(sizes[dim]), argument);
    return edit;
  }

  // In a form that other ranks and dimensions may share.
  Formulas Generalized(Formulas sizes) const {
    const Draft& draft = first_.draft;
    for (const Place tensor : draft.Tensors()) {
      for (size_t i = 0; i < draft.operands.size(); ++i) {
        const bool may_be_dim =
            draft.operands[i].other.isInt() &&
            lab_.op().schema().arguments()[i].real_type()->str().starts_with(
                "int");
        if (const auto edit =
                may_be_dim ? AsEdit(sizes, tensor, i) : std::nullopt)
          return {*edit};
      }
    }
    Formulas general;
    for (size_t i = 0; i < sizes.size();) {
      SizeFormula longest = sizes[i];
      Recount(longest, std::nullopt);
      size_t most = 1;
      for (const Place tensor : draft.Tensors()) {
        const int64_t rank = draft.tensor(tensor).rank();
        for (int64_t start = 0; start < rank; ++start) {
          size_t length = 0;
          while (i + length < sizes.size() &&
                 IsSizeOf(sizes[i + length], tensor,
                          start + static_cast<int64_t>(length)))
            ++length;
          if (length <= most) continue;
          most = length;
          longest = {.kind = kSlice,
                     .number = rank - start - static_cast<int64_t>(length),
                     .place = {tensor.argument, tensor.item, start}};
        }
      }
      general.push_back(longest);
      i += most;
    }
    return general;
  }

  const Samples& samples_;
  const Sample& first_;
  Lab& lab_;
  const std::vector<Term> atoms_;
  std::map<Column, int64_t> dynamic_;
};

}  // namespace

std::optional<std::vector<ResultRule>> Explain(const Samples& samples, Lab& lab,
                                               std::string& trouble) {
  const std::vector<Returned>& first = samples.plain[0].results;
  const auto are_alike = [](const Returned& a, const Returned& b) {
    return a.kind == b.kind && a.sizes.size() == b.sizes.size();
  };
  for (const Sample& sample : samples.plain) {
    trouble =
        "the number or the rank of the results changes with the sizes or the "
        "values";
    if (!std::ranges::equal(first, sample.results, are_alike))
      return std::nullopt;
  }
  trouble =
      "a result is no plain tensor or integer, two results share their "
      "storage, or an input's metadata changes";
  if (std::ranges::count(first, Returned::Kind::kUnfit, &Returned::kind) > 0)
    return std::nullopt;
  Explainer explainer(samples, lab);
  std::vector<ResultRule> rules;
  for (size_t i = 0; i < first.size(); ++i) {
    std::optional<ResultRule> rule = explainer.RuleFor(i, trouble);
    if (!rule) return std::nullopt;
    rules.push_back(*std::move(rule));
  }
  trouble = "the formulas do not hold together";
  const auto is_explained = [&](const Sample& sample) {
    return Explains(rules, sample);
  };
  return std::ranges::all_of(samples.plain, is_explained) ? std::optional(rules)
                                                          : std::nullopt;
}

}  // namespace faux::internal::derivation
