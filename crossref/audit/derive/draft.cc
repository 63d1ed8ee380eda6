#include "crossref/audit/derive/draft.h"

#include <algorithm>
#include <numeric>
#include <sstream>

#include "ATen/CPUGeneratorImpl.h"
#include "ATen/Functions.h"
#include "ATen/TensorOperators.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/check.h"
#include "meta_kernels/core/dtypes.h"

namespace faux::internal::derivation {
namespace {

using Kind = Operand::Kind;
using Numbers = std::vector<int64_t>;

// Values that are independent repeat after so many, since drawing them costs
// more than most kernels do. It is a prime, so rows still differ.
constexpr int64_t kPeriod = 2039;

bool IsInteger(Dtype dtype) {
  return c10::isIntegralType(dtype, /*includeBool=*/false);
}

// Dtypes, layouts and memory formats are integers too.
bool IsAmount(const c10::Argument& argument) {
  const std::string type = argument.real_type()->str();
  return type.starts_with("int") || type.starts_with("SymInt");
}

TensorDraft DraftOf(const Operator& op, const at::Tensor& tensor) {
  FAUX_CHECK_VALUE(tensor.defined() && tensor.layout() == c10::kStrided &&
                       !tensor.is_nested() && !tensor.is_quantized() &&
                       (tensor.is_cpu() || tensor.is_cuda()) &&
                       !tensor.key_set().has(c10::DispatchKey::Fake),
                   "an example of ", op.name(),
                   " needs plain real tensors on the CPU or on CUDA");
  TensorDraft draft = {.dtype = tensor.scalar_type(),
                       .device = tensor.device(),
                       .sizes = tensor.sizes().vec(),
                       .example = tensor.detach().cpu().contiguous()};
  if (tensor.numel() > 0 && !tensor.is_complex()) {
    const at::Tensor values =
        draft.example.to(c10::kDouble).nan_to_num(0, 1, -1);
    draft.filling = {.least = values.min().item<double>(),
                     .most = values.max().item<double>()};
  }
  return draft;
}

Operand OperandOf(const Operator& op, const c10::Argument& argument,
                  const c10::IValue& value) {
  if (value.isTensor() && !value.toTensor().defined()) return {};
  if (value.isTensor())
    return {.kind = Kind::kTensor, .tensors = {DraftOf(op, value.toTensor())}};
  if (value.isTensorList()) {
    Operand operand = {.kind = Kind::kTensors};
    for (const at::Tensor& tensor : value.toTensorVector())
      operand.tensors.push_back(DraftOf(op, tensor));
    return operand;
  }
  if (value.isInt() && IsAmount(argument))
    return {.kind = Kind::kNumber, .numbers = {value.toInt()}};
  if (value.isIntList())
    return {.kind = Kind::kNumbers, .numbers = value.toIntVector()};
  const bool hides_tensors =
      value.isList() &&
      std::ranges::any_of(value.toListRef(), &c10::IValue::isTensor);
  FAUX_CHECK_VALUE(!hides_tensors && !value.isObject(),
                   "no fake kernel can be derived for the argument ",
                   argument.name(), " of ", op.name(), ", which is a ",
                   argument.type()->str());
  return {.other = value};
}

// Of the other tensors and the integers.
template <typename Holds>
std::vector<Place> AmountsWhere(const Draft& draft, Place own,
                                const Holds& holds) {
  std::vector<Place> places = draft.Amounts();
  std::erase_if(places, [&](Place place) {
    return (place.argument == own.argument && place.item == own.item) ||
           !holds(*draft.Get(place));
  });
  return places;
}

// All that the values could be, the most particular first.
std::vector<Filling> ReadingsOf(const Draft& draft, Place place) {
  using enum Filling::Kind;
  const TensorDraft& tensor = draft.tensor(place);
  const Filling& given = tensor.filling;
  std::vector<Filling> readings;
  const auto add = [&](Filling::Kind kind, std::vector<Place> limits) {
    readings.push_back({kind, std::move(limits), given.least, given.most});
  };
  const auto equal_to = [&](int64_t total) {
    return AmountsWhere(draft, place,
                        [&](int64_t amount) { return amount == total; });
  };
  if (!IsInteger(tensor.dtype) || tensor.dtype == c10::kByte ||
      given.least < 0 || tensor.example.numel() == 0)
    return {given};
  const at::Tensor values = tensor.example.flatten().to(c10::kLong);
  const auto most = static_cast<int64_t>(given.most);
  const bool is_sorted = tensor.rank() == 1 && values.numel() > 1 &&
                         at::all(values.diff() >= 0).item<bool>();
  if (is_sorted && !equal_to(most).empty())
    add(given.least == 0 ? kOffsets : kEnds, equal_to(most));
  if (tensor.rank() == 1 && values.numel() > 1 &&
      at::equal(std::get<0>(values.sort()), at::arange(values.numel())))
    add(kPermutation, {});
  if (const auto totals = equal_to(values.sum().item<int64_t>());
      !totals.empty())
    add(kLengths, totals);
  if (is_sorted && given.least == 0) add(kOffsets, {});
  const std::vector<Place> larger =
      AmountsWhere(draft, place, [&](int64_t amount) { return amount > most; });
  add(kIndices, larger);
  if (given.least > 0 && !equal_to(most).empty()) {
    add(kPaddedLengths, equal_to(most));
    if (larger.empty())
      std::swap(readings.back(), readings[readings.size() - 2]);
  }
  return readings;
}

// What all examples allow, since one alone has coincidences.
std::vector<Filling> FillingsOf(const Draft& draft, Place place,
                                const std::vector<Draft>& all) {
  std::vector<Filling> possible;
  std::vector<Filling> readings = ReadingsOf(draft, place);
  for (Filling reading : readings) {
    const bool has_limits =
        !reading.limits.empty() && reading.kind != Filling::Kind::kIndices;
    bool holds = true;
    for (const Draft& other : all) {
      if (other.FindTensor(place) == nullptr ||
          other.tensor(place).example.numel() < 2)
        continue;
      const std::vector<Filling> theirs = ReadingsOf(other, place);
      const auto same = std::ranges::find(theirs, reading.kind, &Filling::kind);
      holds &= same != theirs.end();
      if (!holds) break;
      std::erase_if(reading.limits, [&](Place limit) {
        return std::ranges::count(same->limits, limit) == 0;
      });
    }
    if (holds && (!has_limits || !reading.limits.empty()))
      possible.push_back(reading);
  }
  const auto indices =
      std::ranges::find(readings, Filling::Kind::kIndices, &Filling::kind);
  if (possible.empty())
    possible.push_back(indices != readings.end() ? *indices : readings[0]);
  return possible;
}

at::Tensor DrawFloats(const Filling& filling, int64_t count, Style style,
                      const at::Generator& random) {
  const at::Tensor uniform = at::rand({count}, random);
  if (style == Style::kZeros) return at::zeros_like(uniform);
  if (style == Style::kFew) return (3 * uniform).floor();
  if (style == Style::kSigned) return 4 * uniform - 2;
  if (style == Style::kWild)
    return at::where(at::rand({count}, random) < 0.2, NAN,
                     2000 * uniform - 1000);
  return filling.least +
         uniform *
             (filling.most > filling.least ? filling.most - filling.least : 1);
}

at::Tensor DrawIntegers(const Draft& draft, const TensorDraft& tensor,
                        int64_t count, const at::Generator& random) {
  using enum Filling::Kind;
  const Filling& filling = tensor.filling;
  const auto below = [&](int64_t high, int64_t number) {
    return at::randint(std::max<int64_t>(high, 1), {number}, random,
                       c10::kLong);
  };
  std::optional<int64_t> limit;
  for (const Place place : filling.limits) {
    const std::optional<int64_t> amount = draft.Get(place);
    if (amount && (!limit || (filling.kind == kIndices && amount < limit)))
      limit = std::max<int64_t>(*amount, 0);
  }
  if (count == 0) return below(1, 0);
  if (filling.kind == kPermutation)
    return draft.style == Style::kZeros
               ? below(1, count)
               : at::randperm(count, random, c10::kLong);
  if (filling.kind == kPaddedLengths) {
    at::Tensor lengths = 1 + below(limit.value_or(1), count);
    if (draft.style != Style::kWild) lengths[0].fill_(limit.value_or(1));
    return lengths;
  }
  if (filling.kind == kAny || filling.kind == kIndices) {
    const auto least = static_cast<int64_t>(std::clamp(
        filling.least, -1e9, draft.style == Style::kUsual && !limit ? 1e9 : 0));
    // A kernel may grow for a value past what seems to be its limit. On a GPU
    // it would assert.
    if (limit && draft.style == Style::kWild && tensor.device.is_cpu())
      *limit = 2 * *limit + 3;
    const int64_t high =
        limit.value_or(static_cast<int64_t>(std::min(filling.most, 1e9)) +
                       (draft.style == Style::kWild ? 5 : 1));
    return least +
           below(draft.style == Style::kZeros ? 1 : high - least, count);
  }
  // A result that follows the sum, and not the size that equals it, must show.
  const bool falls_short = !limit || draft.style == Style::kWild;
  const int64_t most = limit.value_or(2 * count + 3);
  const int64_t total = falls_short ? below(most + 1, 1).item<int64_t>() : most;
  at::Tensor ends = std::get<0>(
      below(draft.style == Style::kZeros ? 1 : total + 1, count).sort());
  ends[-1].fill_(total);
  if (filling.kind == kOffsets) ends[0].zero_();
  return filling.kind == kLengths ? ends.diff(1, 0, below(1, 1)) : ends;
}

at::Tensor DrawValues(const Draft& draft, const TensorDraft& tensor,
                      const at::Generator& random) {
  using enum Filling::Kind;
  const int64_t all = c10::multiply_integers(tensor.sizes);
  const bool may_repeat =
      tensor.filling.kind == kAny || tensor.filling.kind == kIndices;
  const int64_t count = may_repeat ? std::min(all, kPeriod) : all;
  const Dtype given = tensor.example.scalar_type();
  at::Tensor values;
  if (given == c10::kBool) {
    values =
        at::rand({count}, random) < (draft.style == Style::kZeros ? 0 : 0.5);
  } else {
    values = IsInteger(given)
                 ? DrawIntegers(draft, tensor, count, random)
                 : DrawFloats(tensor.filling, count, draft.style, random);
  }
  values = values.to(tensor.dtype);
  if (count < all) values = values.repeat(all / count + 1).narrow(0, 0, all);
  return values.view(tensor.sizes);
}

at::Tensor TensorFor(const Draft& draft, const TensorDraft& tensor,
                     const at::Generator& random) {
  const bool is_given =
      draft.style == Style::kGiven && tensor.example.sizes() == tensor.sizes;
  const at::Tensor values =
      is_given ? tensor.example : DrawValues(draft, tensor, random);
  if (!is_given && tensor.arrangement == Arrangement::kContiguous)
    return values.to(tensor.device).variable_data();
  const auto options = at::dtype(tensor.dtype).device(tensor.device);
  at::Tensor result =
      at::empty_strided(tensor.sizes, StridesOf(tensor), options);
  const bool repeats = tensor.arrangement == Arrangement::kBroadcast &&
                       tensor.rank() > 0 && values.numel() > 0;
  repeats ? result[0].copy_(values[0]) : result.copy_(values);
  return result;
}

}  // namespace

const TensorDraft* Draft::FindTensor(Place place) const {
  const std::vector<TensorDraft>& tensors = operands[place.argument].tensors;
  return place.item < tensors.size() ? &tensors[place.item] : nullptr;
}

std::optional<int64_t> Draft::Get(Place place) const {
  const Numbers& numbers = operands[place.argument].numbers;
  if (place.item < numbers.size()) return numbers[place.item];
  const TensorDraft* found = FindTensor(place);
  if (found == nullptr || place.dim >= found->rank() ||
      place.dim < -found->rank())
    return std::nullopt;
  return found->sizes[place.dim < 0 ? place.dim + found->rank() : place.dim];
}

void Draft::Set(Place place, int64_t value) {
  if (Get(place) == value) return;
  // The example's indices may not fit the new size.
  if (style == Style::kGiven) style = Style::kUsual;
  if (IsNumber(place)) {
    operands[place.argument].numbers[place.item] = value;
  } else {
    tensor(place)
        .sizes[place.dim < 0 ? place.dim + tensor(place).rank() : place.dim] =
        value;
  }
}

std::vector<Place> Draft::Tensors() const {
  std::vector<Place> places;
  for (size_t i = 0; i < operands.size(); ++i) {
    for (size_t item = 0; item < operands[i].tensors.size(); ++item)
      places.push_back({i, item});
  }
  return places;
}

std::vector<Place> Draft::Amounts() const {
  std::vector<Place> places;
  for (const Place place : Tensors()) {
    for (int64_t dim = -tensor(place).rank(); dim < 0; ++dim)
      places.push_back({place.argument, place.item, dim});
  }
  for (size_t i = 0; i < operands.size(); ++i) {
    for (size_t item = 0; item < operands[i].numbers.size(); ++item)
      places.push_back({i, item});
  }
  return places;
}

double Draft::Elements() const {
  double all = 0;
  for (const Place place : Tensors()) {
    const Numbers& sizes = tensor(place).sizes;
    all +=
        std::reduce(sizes.begin(), sizes.end(), 1.0, std::multiplies<double>());
  }
  return all;
}

std::vector<Draft> DraftsOf(const Operator& op,
                            const std::vector<Stack>& examples) {
  std::vector<Draft> plain;
  for (const Stack& example : examples) {
    Draft& draft = plain.emplace_back();
    draft.seed = plain.size();
    for (size_t i = 0; i < example.size(); ++i)
      draft.operands.push_back(
          OperandOf(op, op.schema().arguments()[i], example[i]));
  }
  std::vector<Draft> drafts = plain;
  for (size_t i = 0; i < drafts.size(); ++i) {
    for (const Place place : plain[i].Tensors()) {
      const std::vector<Filling> possible = FillingsOf(plain[i], place, plain);
      TensorDraft& tensor = drafts[i].tensor(place);
      tensor.filling = possible[0];
      tensor.other_fillings.assign(possible.begin() + 1, possible.end());
    }
  }
  return drafts;
}

std::vector<int64_t> StridesOf(const TensorDraft& tensor) {
  using enum Arrangement;
  // The densest dimension is the last.
  Numbers order(tensor.sizes.size());
  std::iota(order.begin(), order.end(), 0);
  if (order.size() > 1) {
    if (tensor.arrangement == kTransposed)
      std::swap(order.back(), order[order.size() - 2]);
    if (tensor.arrangement == kReversed) std::ranges::reverse(order);
    if (tensor.arrangement == kChannelsLast)
      std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  }
  Numbers strides(order.size());
  int64_t step = tensor.arrangement == kGapped ? 2 : 1;
  for (auto dim = order.rbegin(); dim != order.rend(); ++dim)
    strides[*dim] =
        std::exchange(step, step * std::max<int64_t>(tensor.sizes[*dim], 1));
  if (tensor.arrangement == kBroadcast && !strides.empty()) strides[0] = 0;
  return strides;
}

std::string TextOf(const Draft& draft) {
  const auto add_tensor = [](std::string* text, const TensorDraft& tensor) {
    absl::StrAppend(text, DtypeName(tensor.dtype), "[",
                    absl::StrJoin(tensor.sizes, ", "), "]");
    if (tensor.arrangement != Arrangement::kContiguous)
      absl::StrAppend(text, "{strides=[",
                      absl::StrJoin(StridesOf(tensor), ", "), "]}");
  };
  const auto add_operand = [&](std::string* text, const Operand& operand) {
    std::ostringstream other;
    if (operand.kind == Kind::kOther) other << operand.other;
    const bool is_list =
        operand.kind == Kind::kTensors || operand.kind == Kind::kNumbers;
    absl::StrAppend(text, is_list ? "[" : "",
                    absl::StrJoin(operand.tensors, ", ", add_tensor),
                    absl::StrJoin(operand.numbers, ", "), other.str(),
                    is_list ? "]" : "");
  };
  return absl::StrCat("(", absl::StrJoin(draft.operands, ", ", add_operand),
                      ")");
}

std::string KeyOf(const Draft& draft) {
  return absl::StrCat(TextOf(draft), static_cast<int>(draft.style), " ",
                      draft.seed);
}

Stack Materialize(const Draft& draft) {
  const at::Generator random = at::detail::createCPUGenerator(draft.seed);
  Stack stack;
  for (const Operand& operand : draft.operands) {
    std::vector<at::Tensor> tensors;
    tensors.reserve(operand.tensors.size());
    for (const TensorDraft& tensor : operand.tensors)
      tensors.push_back(TensorFor(draft, tensor, random));
    switch (operand.kind) {
      case Kind::kTensor:
        stack.emplace_back(tensors[0]);
        break;
      case Kind::kTensors:
        stack.emplace_back(tensors);
        break;
      case Kind::kNumber:
        stack.emplace_back(operand.numbers[0]);
        break;
      case Kind::kNumbers:
        stack.emplace_back(operand.numbers);
        break;
      case Kind::kOther:
        stack.push_back(operand.other);
        break;
    }
  }
  return stack;
}

}  // namespace faux::internal::derivation
