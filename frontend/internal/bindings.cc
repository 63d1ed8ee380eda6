#include "frontend/internal/bindings.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/check.h"
#include "symbolic/node.h"

namespace faux::internal {
namespace {

// A derived size, as torch.export.Dim allows them: `scale * symbol + offset`.
struct Line {
  Expr symbol;
  Size scale;
  Size offset;
};

std::optional<Line> AsLine(Expr stored) {
  if (stored->form == Form::kSymbol) return Line{stored, 1, 0};
  const auto& terms = stored->operands;
  if (stored->form != Form::kSum || terms[0]->form != Form::kSymbol ||
      (terms.size() > 1 && !terms[1]->is_constant())) {
    return std::nullopt;
  }
  return Line{terms[0], stored->coefficients[0],
              terms.size() > 1 ? stored->coefficients[1] : 0};
}

std::vector<Expr> DimsOf(const Variable& variable) {
  return variable.tensor ? variable.tensor->sizes
                         : std::vector{variable.number};
}

std::string Listed(const std::vector<Expr>& dims) {
  return absl::StrCat(
      "[",
      absl::StrJoin(dims, ", ",
                    [](std::string* out, Expr dim) {
                      out->append(dim != nullptr ? ToString(dim) : "?");
                    }),
      "]");
}

}  // namespace

std::string ListOfInputs(const Program& program) {
  std::vector<std::string> inputs;
  for (const int input : program.inputs) {
    const Variable& variable = program.variables[input];
    if (variable.op == "input")
      inputs.push_back(variable.name + Listed(DimsOf(variable)));
  }
  return inputs.empty() ? "The graph has no inputs"
                        : "The inputs are " + absl::StrJoin(inputs, ", ");
}

std::vector<Expr> DimsOfInput(const Program& program, std::string_view name) {
  for (const int input : program.inputs) {
    const Variable& variable = program.variables[input];
    if (variable.name == name) return DimsOf(variable);
  }
  for (const StoredSymbol& symbol : program.symbols) {
    const bool is_of_input =
        std::ranges::any_of(program.inputs, [&](int input) {
          return std::ranges::any_of(
              DimsOf(program.variables[input]), [&](Expr dim) {
                const std::optional<Line> line =
                    dim ? AsLine(dim) : std::nullopt;
                return line && line->symbol == symbol.expr;
              });
        });
    if (symbol.expr->name == name && is_of_input) return {symbol.expr};
  }
  ThrowValueError(
      {"there is no input named '", name, "'. ", ListOfInputs(program)});
}

Bindings::Bindings(const Program& program, const std::vector<InputSpec>& inputs,
                   SymbolTable& table)
    : program_(program),
      table_(table),
      choices_(program.symbols.size()),
      values_(program.symbols.size()),
      unbound_(program.symbols.size()),
      callers_symbols_(table.symbols().size()) {
  const std::vector<Request> requests = Requests(inputs);
  for (const Request& request : requests) Choose(request);
  for (const StoredSymbol& symbol : program.symbols)
    table.Reserve(symbol.expr->name);
  for (const int input : program.inputs) {
    const Variable& variable = program.variables[input];
    Declare(variable.number);
    if (!variable.tensor) continue;
    for (const Expr size : variable.tensor->sizes) Declare(size);
    for (const Expr stride : variable.tensor->strides) Declare(stride);
    Declare(variable.tensor->offset);
  }
  for (const auto& [stored, wanted, place] : requests) {
    const auto* number = std::get_if<int64_t>(&wanted);
    const Expr actual = Translate(stored);
    if (const auto* own = std::get_if<c10::SymInt>(&wanted)) {
      FAUX_CHECK_VALUE(table_.Expect(table_.algebra().Equal(
                           ExprOf(table_, Size(*own)), actual)),
                       place, " is ", *own, ", but was exported as ",
                       ToString(stored), ", which is ", ToString(actual),
                       " here");
    }
    FAUX_CHECK_VALUE(number == nullptr ||
                         (actual->is_constant() && actual->value == *number),
                     place, " is ", *number, ", but was exported as ",
                     ToString(stored), ", which is ", ToString(actual),
                     " here");
  }
}

std::vector<Bindings::Request> Bindings::Requests(
    const std::vector<InputSpec>& inputs) const {
  std::vector<Request> requests;
  for (const InputSpec& input : inputs) {
    const std::vector<Expr> dims = DimsOfInput(program_, input.name);
    if (!input.sizes) continue;
    FAUX_CHECK_VALUE(input.sizes->size() == dims.size(), input.name, " has ",
                     dims.size(), " dimensions, ", Listed(dims), ", but ",
                     input.sizes->size(), " sizes are given");
    for (size_t dim = 0; dim < dims.size(); ++dim) {
      InputSpec::Dim wanted = (*input.sizes)[dim];
      if (std::holds_alternative<std::monostate>(wanted)) continue;
      const auto* own = std::get_if<c10::SymInt>(&wanted);
      if (own != nullptr && own->maybe_as_int()) wanted = *own->maybe_as_int();
      FAUX_CHECK_VALUE(
          dims[dim] != nullptr && dims[dim]->sort == Sort::kInteger, input.name,
          " cannot be given a size");
      const bool is_symbol = dims[dim]->name == input.name;
      requests.push_back(
          {dims[dim], wanted,
           is_symbol ? input.name
                     : absl::StrCat("dimension ", dim, " of ", input.name)});
    }
  }
  return requests;
}

void Bindings::Choose(const Request& request) {
  const auto& [stored, wanted, place] = request;
  if (const auto* own = std::get_if<c10::SymInt>(&wanted))
    return ChooseOwn(request, ExprOf(table_, Size(*own)));
  const auto* name = std::get_if<std::string>(&wanted);
  const std::string given =
      name ? *name : absl::StrCat(std::get<int64_t>(wanted));
  FAUX_CHECK_VALUE(!stored->is_constant() || given == ToString(stored), place,
                   " is ", given, ", but was exported with the fixed size ",
                   stored->value, "; export it as dynamic to change it");
  FAUX_CHECK_VALUE(name == nullptr || stored->form == Form::kSymbol, place,
                   " cannot be named ", given, ": it was exported as ",
                   ToString(stored), ". Write _ to leave it so");
  const std::optional<Line> line = AsLine(stored);
  if (!line) return;
  Choice& choice = choices_[line->symbol->value];
  if (name != nullptr) {
    FAUX_CHECK_VALUE(choice.name.empty() || choice.name == *name, place,
                     " is named ", *name,
                     ", but was declared equal to one named ", choice.name);
    choice.name = *name;
    return;
  }
  const Size rest = std::get<int64_t>(wanted) - line->offset;
  FAUX_CHECK_VALUE(rest % line->scale == 0, place, " is ", given,
                   ", but was declared as ", ToString(stored),
                   ", which cannot be that");
  const int64_t number = (rest / line->scale).value();
  FAUX_CHECK_VALUE(choice.number.value_or(number) == number, place, " is ",
                   given, ", but was declared equal to ", ToString(stored),
                   ", and ", choice.place, " makes ", line->symbol->name, " ",
                   *choice.number);
  CheckRange(line->symbol, number,
             absl::StrCat(place, " is ", given,
                          stored == line->symbol
                              ? ""
                              : absl::StrCat(" (", ToString(stored), ")")));
  choice.number = number;
  choice.place = place;
}

// What the export requires of it becomes guards on the caller's symbols.
void Bindings::ChooseOwn(const Request& request, Expr size) {
  const std::optional<Line> line = AsLine(request.stored);
  if (!line || choices_[line->symbol->value].own != nullptr) return;
  Algebra& algebra = table_.algebra();
  const Expr value = table_.facts().Simplify(
      algebra.FloorDiv(algebra.Shifted(size, -line->offset.value()),
                       algebra.Integer(line->scale.value())));
  const StoredSymbol& stored = program_.symbols[line->symbol->value];
  // As in CheckRange.
  const std::optional<int64_t> least = stored.min == 2 ? 1 : stored.min;
  FAUX_CHECK_VALUE(
      (!least ||
       table_.Expect(algebra.AtLeast(value, algebra.Integer(*least)))) &&
          (!stored.max ||
           table_.Expect(algebra.AtMost(value, algebra.Integer(*stored.max)))),
      request.place, " is ", ToString(size), ", outside the declared range ",
      Interval::Between(stored.min, stored.max), " of ", line->symbol->name);
  choices_[line->symbol->value].own = value;
}

void Bindings::CheckRange(Expr symbol, int64_t number,
                          const std::string& place) const {
  const StoredSymbol& stored = program_.symbols[symbol->value];
  const Interval range = Interval::Between(stored.min, stored.max);
  // The exporter writes 2 for a size with no lower bound, and then admits 1.
  const bool is_admitted_one = number == 1 && stored.min == 2;
  FAUX_CHECK_VALUE(range.contains(number) || is_admitted_one, place,
                   ", outside the declared range ", range, " of ",
                   symbol->name);
}

// Binds the symbols of an input's size.
void Bindings::Declare(Expr stored) {
  if (stored == nullptr || stored->is_constant()) return;
  const std::optional<Line> line = AsLine(stored);
  if (!line) {
    for (const Expr operand : stored->operands) Declare(operand);
    return;
  }
  const Expr symbol = line->symbol;
  if (values_[symbol->value] != nullptr) return;
  const Choice& choice = choices_[symbol->value];
  if (choice.number)
    return Bind(symbol, table_.algebra().Integer(*choice.number));
  if (choice.own != nullptr) return Bind(symbol, choice.own);
  if (symbol->sort == Sort::kReal)
    return Bind(symbol, table_.NewUnknown({}, Sort::kReal));
  const StoredSymbol& declared = program_.symbols[symbol->value];
  SymbolOptions options = {
      .min = std::max<int64_t>(declared.min.value_or(INT64_MIN),
                               declared.positive ? 1 : INT64_MIN),
      .max = declared.max};
  if (const auto hint = program_.hints.find(stored);
      hint != program_.hints.end()) {
    options.hint = std::max(
        options.min, ((hint->second - line->offset) / line->scale).value());
  }
  // Sizes that are given one name are one symbol, within each one's range.
  const std::string& name = choice.name.empty() ? symbol->name : choice.name;
  for (size_t other = 0; other < choices_.size() && !choice.name.empty();
       ++other) {
    const StoredSymbol& namesake = program_.symbols[other];
    if (choices_[other].name != name && namesake.expr->name != name) continue;
    options.min = std::max(options.min, namesake.min.value_or(INT64_MIN));
    if (namesake.max)
      options.max = std::min(*namesake.max, options.max.value_or(INT64_MAX));
    if (options.hint) {
      options.hint = std::min(std::max(*options.hint, options.min),
                              options.max.value_or(INT64_MAX));
    }
  }
  std::string unused = name;
  // The caller's own symbols may have the file's names by chance.
  while (choice.name.empty() && table_.Find(unused) != nullptr &&
         std::cmp_less(table_.Find(unused)->value, callers_symbols_))
    unused += "_";
  const Expr known = table_.Find(unused);
  Bind(symbol, known != nullptr ? known : table_.Declare(unused, options));
}

void Bindings::Bind(Expr symbol, Expr value) {
  values_[symbol->value] = value;
  --unbound_;
}

Expr Bindings::Translate(Expr stored) {
  if (stored == nullptr) return nullptr;
  if (const auto known = translated_.find(stored); known != translated_.end()) {
    return known->second;
  }
  for (const Expr operand : stored->operands) {
    if (Translate(operand) == nullptr) return nullptr;
  }
  const Expr value = stored->form == Form::kSymbol
                         ? values_[stored->value]
                         : table_.algebra().Rebuild(stored, [&](Expr part) {
                             return Translate(part);
                           });
  if (value != nullptr) translated_[stored] = value;
  return value;
}

void Bindings::Match(Expr stored, Expr actual, size_t first_new) {
  if (stored == nullptr || stored->sort != actual->sort) return;
  const bool is_new = actual->form == Form::kSymbol &&
                      static_cast<size_t>(actual->value) >= first_new;
  if (stored->form == Form::kSymbol && values_[stored->value] == nullptr) {
    Bind(stored, actual);
    if (is_new && table_.Find(stored->name) == nullptr)
      table_.Rename(actual, stored->name);
  } else if (const Expr value = is_new ? Translate(stored) : nullptr) {
    const Expr equal =
        table_.facts().Simplify(table_.algebra().Equal(actual, value));
    if (!equal->is_false()) table_.AddGuard(equal, Guard::Kind::kAssertion);
  }
}

}  // namespace faux::internal
