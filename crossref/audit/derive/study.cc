#include "crossref/audit/derive/study.h"

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "crossref/audit/derive/explain.h"
#include "crossref/audit/derive/far_sizes.h"
#include "crossref/audit/derive/moves.h"

namespace faux::internal::derivation {
namespace {

constexpr int kDrawnSamples = 70;
constexpr int kConfirmations = 30;
constexpr int kRounds = 4;
// For each sample that is wanted.
constexpr int kTries = 8;
constexpr int kCrashesBeforeCare = 3;
constexpr int kMostCrashesBeyond = 9;
constexpr int64_t kFarAmount = 4200;
constexpr int64_t kFartherAmount = 1 << 16;
constexpr int64_t kFarthestAmount = 1 << 24;
constexpr int64_t kRoundAmount = 256;
constexpr Dtype kDtypes[] = {
    c10::kFloat,         c10::kHalf,         c10::kBFloat16,
    c10::kDouble,        c10::kLong,         c10::kInt,
    c10::kShort,         c10::kChar,         c10::kByte,
    c10::kBool,          c10::kComplexFloat, c10::kComplexDouble,
    c10::kFloat8_e4m3fn, c10::kFloat8_e5m2};

class Student {
 public:
  Student(Lab& lab, const Case& subject, const StudyOptions& options)
      : lab_(lab),
        writer_(lab.op().schema()),
        space_(lab, subject.seed),
        given_(subject.seed),
        examples_(subject.examples),
        options_(options) {}

  // With no size or integer below `least`.
  CaseAnswer Answer(int64_t least) {
    least_ = least;
    samples_ = {};
    guards_.clear();
    edges_.clear();
    points_.clear();
    rules_.clear();
    Gather();
    std::string trouble = "the real kernel accepts too few other calls";
    for (int round = 0; round < kRounds && !samples_.plain.empty(); ++round) {
      const auto rules = Explain(samples_, lab_, trouble);
      if (!rules) break;
      rules_ = *rules;
      if (Confirm()) return Guarded();
      trouble = "new calls keep contradicting the formulas";
    }
    return {.trouble = trouble, .samples = samples_.plain};
  }

 private:
  std::optional<Draft> DraftAt(const Point& point) {
    std::optional<Draft> draft = space_.At(point);
    if (!draft) return std::nullopt;
    draft->seed = ++draws_;
    if (draft->style != Style::kGiven && lab_.Pick(4) == 0)
      draft->style = Style::kSigned;
    const auto& arguments = lab_.op().schema().arguments();
    for (size_t i = 0; i < arguments.size() && options_.varies_floats; ++i) {
      c10::IValue& value = draft->operands[i].other;
      const bool is_scalar =
          arguments[i].type()->str().starts_with("Scalar") && value.isScalar();
      if ((!value.isDouble() && !is_scalar) || value.isComplexDouble() ||
          lab_.Pick(2) == 0)
        continue;
      const double given = value.toScalar().toDouble();
      value = std::array{
          given * 2.5, given / 2, 0.0, 1.0, -given, given + 3.25}[lab_.Pick(6)];
      if (is_scalar && lab_.Pick(3) == 0) value = lab_.Pick(4);
    }
    return draft;
  }

  // It may move the point, to avoid a crash.
  std::optional<Sample> RunAt(Point& point) {
    std::vector<size_t> beyond;
    for (size_t move = 0; move < point.size(); ++move) {
      if (point[move] <= largest_[move]) continue;
      if (crashes_beyond_[move] >= kMostCrashesBeyond) return std::nullopt;
      beyond.push_back(move);
    }
    const auto risky = std::ranges::find_if(beyond, [&](size_t move) {
      return crashes_beyond_[move] >= kCrashesBeforeCare;
    });
    const bool takes_care = risky != beyond.end();
    if (takes_care && lab_.Pick(2) == 0) RaiseLengths(point, point[*risky]);
    std::optional<Draft> draft = DraftAt(point);
    // Zeros are valid as indices, and as lengths.
    if (draft && takes_care) draft->style = Style::kZeros;
    std::optional<Sample> sample = draft ? lab_.Run(*draft) : std::nullopt;
    if (draft && lab_.has_crashed() && beyond.size() == 1)
      ++crashes_beyond_[beyond[0]];
    for (const size_t move : sample ? beyond : std::vector<size_t>()) {
      largest_[move] = point[move];
      crashes_beyond_[move] = takes_care ? kCrashesBeforeCare : 0;
    }
    return sample;
  }

  // An integer, or the length of a vector, may have to keep up with a size.
  void RaiseLengths(Point& point, int64_t least) const {
    const auto is_length = [&](const Move::Member& member) {
      return given_.IsNumber(member.place) ||
             given_.tensor(member.place).rank() == 1;
    };
    for (size_t i = 0; i < point.size(); ++i) {
      const Move& move = space_.moves()[i];
      if (move.step == 1 && std::ranges::all_of(move.members, is_length))
        point[i] = std::max(point[i], least);
    }
  }

  bool AddAt(Point point) {
    std::optional<Sample> sample = RunAt(point);
    return Add(point, std::move(sample));
  }

  bool Add(const Point& point, std::optional<Sample> sample) {
    if (!sample) return false;
    samples_.plain.push_back(*std::move(sample));
    points_.push_back(point);
    return true;
  }

  void AddDrawn(int count) {
    for (int tries = kTries * count; count > 0 && tries > 0; --tries) {
      count -= AddAt(space_.Draw(lab_, least_)) ? 1 : 0;
    }
  }

  // A small one in which no size is 1, and few are equal.
  std::vector<size_t> TellingSamples(size_t count) const {
    const auto rank = [&](size_t i) {
      const Point& point = points_[i];
      const auto distinct = std::ssize(std::set(point.begin(), point.end()));
      return std::tuple(samples_.plain[i].draft.Elements() > 2000,
                        std::ranges::count(point, 1), -distinct);
    };
    std::vector<size_t> indices(points_.size());
    std::iota(indices.begin(), indices.end(), 0);
    std::ranges::stable_sort(indices, {}, rank);
    indices.resize(std::min(count, indices.size()));
    return indices;
  }

  // Makes each amount as small as the kernel takes it, down to `least`, so that
  // one of them can grow far at little cost.
  Point LeanPoint(int64_t least) {
    Point point = points_[TellingSamples(1)[0]];
    for (int round = 0; round < 2; ++round) {
      for (size_t move = 0; move < point.size(); ++move) {
        const int64_t step = space_.moves()[move].step;
        Point leaner = point;
        leaner[move] -= std::max<int64_t>(point[move] - least, 0) / step * step;
        const std::optional<Draft> draft = space_.At(leaner);
        const std::optional<Sample> sample =
            draft ? lab_.Run(*draft) : std::nullopt;
        if (sample && (rules_.empty() || Explains(rules_, *sample)))
          point = leaner;
      }
    }
    return point;
  }

  void AddNeighbours(size_t base) {
    for (size_t move = 0; move < space_.moves().size(); ++move) {
      for (const bool large : {false, true}) {
        Draft draft = samples_.plain[base].draft;
        Point point = points_[base];
        point[move] = space_.DrawAmount(lab_, move, least_, large);
        const std::optional<Draft> moved = space_.At(point);
        if (!moved || moved->Elements() > 1 << 18) continue;
        for (const Place place : draft.Amounts())
          draft.Set(place, *moved->Get(place));
        if (Add(point, lab_.Run(draft)))
          samples_.neighbours.emplace_back(base, points_.size() - 1);
      }
    }
  }

  static std::vector<Draft> WithOtherValues(Draft draft) {
    std::vector<Draft> drafts;
    for (const Style style : {Style::kSigned, Style::kFew, Style::kZeros,
                              Style::kWild, Style::kUsual}) {
      draft.style = style;
      drafts.push_back(draft);
    }
    // Few values may look like a permutation, or like offsets, by chance.
    for (const Place place : draft.Tensors()) {
      const TensorDraft& tensor = draft.tensor(place);
      const bool is_doubtful =
          tensor.filling.kind == Filling::Kind::kPermutation ||
          tensor.example.numel() <= 2;
      if (!is_doubtful || !tensor.device.is_cpu()) continue;
      for (const Filling& filling : tensor.other_fillings)
        drafts.emplace_back(draft).tensor(place).filling = filling;
    }
    return drafts;
  }

  // Runs a sample again with other values.
  void FindDynamic(size_t index) {
    for (Draft& draft : WithOtherValues(samples_.plain[index].draft)) {
      draft.seed = ++draws_;
      if (!Add(Point(points_[index]), lab_.Run(draft))) continue;
      const std::vector<Returned>& before = samples_.plain[index].results;
      const std::vector<Returned>& after = samples_.plain.back().results;
      for (size_t i = 0; i < std::min(before.size(), after.size()); ++i) {
        for (size_t dim = 0;
             dim < std::min(before[i].sizes.size(), after[i].sizes.size());
             ++dim) {
          if (before[i].sizes[dim] != after[i].sizes[dim])
            samples_.dynamic.emplace(i, dim);
        }
      }
    }
  }

  // Each tensor alone, and all that have one dtype.
  std::set<std::vector<Place>> GroupsOf(const Draft& draft) const {
    std::set<std::vector<Place>> groups;
    std::map<Dtype, std::vector<Place>> by_dtype;
    for (const Place place : draft.Tensors()) {
      if (place.item < 2) groups.insert({place});
      by_dtype[draft.tensor(place).dtype].push_back(place);
    }
    for (const auto& [dtype, places] : by_dtype) groups.insert(places);
    return groups;
  }

  template <typename Change>
  void AddChanged(Draft draft, const std::vector<Place>& group,
                  std::vector<Sample>& samples, const Change& change) {
    const std::string before = KeyOf(draft);
    for (const Place place : group) change(draft.tensor(place));
    if (KeyOf(draft) == before) return;
    if (std::optional<Sample> sample = lab_.Run(draft))
      samples.push_back(*std::move(sample));
  }

  void AddLayouts(const Draft& draft) {
    using enum Arrangement;
    for (const std::vector<Place>& group : GroupsOf(draft)) {
      for (const Arrangement arrangement :
           {kTransposed, kReversed, kChannelsLast, kGapped, kBroadcast}) {
        AddChanged(
            draft, group, samples_.other_layouts, [&](TensorDraft& tensor) {
              // Repeated offsets or lengths would be invalid.
              const bool is_apt = arrangement != kBroadcast ||
                                  tensor.filling.kind == Filling::Kind::kAny;
              const int64_t least_rank = std::array{
                  0, 2, 3, 3, 1, 2}[static_cast<size_t>(arrangement)];
              if (is_apt && tensor.rank() >= least_rank)
                tensor.arrangement = arrangement;
            });
      }
    }
  }

  // Where the first tensor leaves the order open, another may settle it.
  void AddLayoutsBesideBroadcast(Draft draft) {
    const std::vector<Place> places = draft.Tensors();
    if (places.size() < 2) return;
    TensorDraft& first = draft.tensor(places[0]);
    if (first.rank() < 2 || first.filling.kind != Filling::Kind::kAny) return;
    first.arrangement = Arrangement::kBroadcast;
    AddLayouts(draft);
  }

  // A size may count bytes, or vectors of a dtype.
  void AddDtypesAtOtherSizes(const Point& base) {
    const std::vector<Sample> accepted = samples_.other_dtypes;
    for (size_t move = 0; move < space_.moves().size(); ++move) {
      for (const int64_t amount :
           {kRoundAmount, kRoundAmount + space_.moves()[move].step}) {
        Point point = base;
        point[move] = amount;
        const std::optional<Draft> draft = space_.At(point);
        if (!draft) continue;
        for (const Sample& model : accepted) {
          Draft changed = *draft;
          for (const Place place : changed.Tensors())
            changed.tensor(place).dtype = model.draft.tensor(place).dtype;
          if (std::optional<Sample> sample = lab_.Run(changed))
            samples_.other_dtypes.push_back(*std::move(sample));
        }
      }
    }
  }

  void AddDtypes(const Draft& draft) {
    for (const std::vector<Place>& group : GroupsOf(draft)) {
      for (const Dtype dtype : kDtypes)
        AddChanged(draft, group, samples_.other_dtypes,
                   [&](TensorDraft& tensor) { tensor.dtype = dtype; });
    }
  }

  void Gather() {
    const Point start = space_.Start();
    if (std::ranges::all_of(start,
                            [&](int64_t amount) { return amount >= least_; }))
      Add(start, lab_.Run(space_.seed()));
    AddDrawn(kDrawnSamples);
    const std::vector<size_t> telling = TellingSamples(3);
    for (const size_t index : telling) {
      FindDynamic(index);
      if (index == telling.back() && telling.size() > 1) continue;
      AddNeighbours(index);
      AddLayouts(Draft(samples_.plain[index].draft));
    }
    if (telling.empty()) return;
    AddLayoutsBesideBroadcast(samples_.plain[telling[0]].draft);
    AddDtypes(Draft(samples_.plain[telling[0]].draft));
    AddDtypesAtOtherSizes(LeanPoint(2));
    // Rare values show only among many.
    const auto elements = [](const Sample& sample) {
      return sample.draft.Elements() < 3e4 ? sample.draft.Elements() : 0;
    };
    FindDynamic(std::ranges::max_element(samples_.plain, {}, elements) -
                samples_.plain.begin());
  }

  // A formula that rounds could be off just where its value jumps.
  std::set<Point> JumpsOf(const SizeFormula& size, size_t move,
                          Point low) const {
    const auto value_at = [&](const Point& point) {
      const std::optional<Draft> draft = space_.At(point);
      return draft ? ValueOf(size, *draft) : std::nullopt;
    };
    const int64_t step = space_.moves()[move].step;
    Point high = low;
    high[move] += kFarAmount / step * step;
    if (value_at(low) == value_at(high)) return {};
    while (high[move] - low[move] > step) {
      Point middle = low;
      middle[move] += (high[move] - low[move]) / step / 2 * step;
      (value_at(middle) == value_at(low) ? low : high) = middle;
    }
    return {low, high};
  }

  // Those, and the edges of tiles, which a draw seldom hits.
  void AddEdges() {
    std::set<Point> points;
    const Point base = LeanPoint(2);
    for (size_t move = 0; move < space_.moves().size(); ++move) {
      for (const ResultRule& rule : rules_) {
        for (const SizeFormula& size : rule.sizes) {
          if (size.kind < SizeFormula::Kind::kDynamic)
            points.merge(JumpsOf(size, move, base));
        }
      }
      // Kernels also single out the usual sizes of heads.
      for (int64_t tile = 2; tile < kFarAmount;
           tile += tile < 16 || tile >= kRoundAmount ? tile : 16) {
        for (const int64_t amount : {tile, tile + space_.moves()[move].step}) {
          Point point = base;
          point[move] = amount;
          points.insert(point);
        }
      }
    }
    for (const Point& point : points) AddAt(point);
  }

  bool Confirm() {
    const size_t before = samples_.plain.size();
    AddDrawn(kConfirmations);
    AddEdges();
    const size_t after = samples_.plain.size();
    for (size_t i = before; i < after; ++i) {
      if (Explains(rules_, samples_.plain[i])) continue;
      FindDynamic(i);
      return false;
    }
    return true;
  }

  Code AmountAt(Place place) const {
    const TensorDraft* tensor = given_.FindTensor(place);
    if (tensor != nullptr && 2 * (place.dim + tensor->rank()) < tensor->rank())
      place.dim += tensor->rank();
    return writer_.Of(
        SizeFormula{.kind = SizeFormula::Kind::kAmount, .place = place});
  }

  void Guard(const Code& condition) {
    if (std::ranges::count(guards_, condition) == 0)
      guards_.push_back(condition);
  }

  // Whether the kernel takes that call, and the rules are wrong for it.
  bool Contradicts(const std::optional<Draft>& draft) {
    const std::optional<Sample> sample =
        draft ? lab_.Run(*draft) : std::nullopt;
    if (!sample || !Explains(rules_, *sample)) return sample.has_value();
    edges_.push_back(*sample);
    return false;
  }

  void GuardLeast(size_t index, const std::vector<size_t>& bases) {
    const auto [place, offset] = space_.moves()[index].members[0];
    const int64_t last = given_.IsNumber(place) ? -2 : 0;
    for (int64_t amount = least_ - 1; amount >= last; --amount) {
      for (const size_t base : bases) {
        Point point = points_[base];
        point[index] = amount;
        if (!Contradicts(space_.At(point))) continue;
        return Guard(
            Filled(Both("% > %"),
                   {AmountAt(place),
                    Both(absl::StrCat(*space_.At(point)->Get(place)))}));
      }
    }
  }

  Code CapOf(size_t move) const {
    const Place place = space_.moves()[move].members[0].place;
    int64_t most = 0;
    for (const Sample& sample : samples_.plain)
      most = std::max(most, *sample.draft.Get(place));
    for (const Draft& example : examples_)
      most = std::max(most, *example.Get(place));
    return Filled(Both("% <= %"), {AmountAt(place), Both(absl::StrCat(most))});
  }

  // Empty tensors may together stand for an absent argument.
  void GuardEmptiness(const Draft& base) {
    std::set<std::vector<Place>> groups = GroupsOf(base);
    std::map<size_t, std::vector<Place>> lists;
    for (const Place place : base.Tensors())
      lists[place.argument].push_back(place);
    for (const auto& [argument, places] : lists) groups.insert(places);
    for (std::vector<Place> group : groups) {
      std::erase_if(
          group, [&](Place place) { return base.tensor(place).rank() == 0; });
      Draft draft = base;
      std::vector<Code> sizes;
      for (Place place : group) {
        place.dim = -base.tensor(place).rank();
        draft.Set(place, 0);
        sizes.push_back(AmountAt(place));
      }
      const auto is_guarded = [&](const Code& size) {
        return std::ranges::any_of(guards_, [&](const Code& guard) {
          return guard.python.starts_with(size.python + " > ");
        });
      };
      if (sizes.size() > 1 && std::ranges::none_of(sizes, is_guarded) &&
          Contradicts(draft))
        Guard(Filled(Both("% > 0"), {Joined(sizes, Both(" + "))}));
    }
  }

  // Gives false if the rules fail on one whose sizes are not below the least.
  bool GuardExamples() {
    for (const Draft& example : examples_) {
      if (!Contradicts(example)) continue;
      std::vector<Place> places = example.Amounts();
      std::erase_if(places, [&](Place place) {
        return example.IsNumber(place) || *example.Get(place) >= least_;
      });
      if (places.empty()) return false;
      for (const Place place : places)
        Guard(Filled(Both("% > %"),
                     {AmountAt(place), Both(absl::StrCat(least_ - 1))}));
    }
    return true;
  }

  // The sizes of one move need not agree after all, as where one is broadcast.
  void GuardAgreement(const Move& move, const Draft& base) {
    bool is_needed = false;
    for (const Move::Member& member : move.members) {
      const int64_t value = *base.Get(member.place);
      for (const int64_t other :
           {int64_t{0}, int64_t{1}, value / 2, value - 1}) {
        Draft draft = base;
        draft.Set(member.place, other);
        is_needed = is_needed || Contradicts(draft);
      }
      Draft alone = base;
      for (const Move::Member& each : move.members)
        alone.Set(each.place, each.place == member.place ? value : 1);
      is_needed = is_needed || Contradicts(alone);
    }
    const auto scaled = [&](const Move::Member& member,
                            const Move::Member& by) {
      const int64_t factor =
          (*space_.seed().Get(by.place) - by.offset) / move.start;
      const Code amount = AmountAt(member.place);
      const Code rest =
          member.offset == 0
              ? amount
              : Filled(Both(member.offset > 0 ? "(% - 1)" : "(% + 1)"),
                       {amount});
      return factor == 1
                 ? rest
                 : Filled(Both("% * %"), {Both(absl::StrCat(factor)), rest});
    };
    for (size_t i = 1; is_needed && i < move.members.size(); ++i)
      Guard(Filled(Both("% == %"), {scaled(move.members[i], move.members[0]),
                                    scaled(move.members[0], move.members[i])}));
  }

  // Takes the samples out that the rules do not explain. Gives for each tensor
  // the values of `property` to blame: its own, or all that have changed
  // together.
  template <typename Property>
  std::map<Place, std::set<Property>> Blame(
      std::vector<Sample>& samples, Property TensorDraft::* property) const {
    std::map<Place, std::set<Property>> blamed;
    for (const bool alone : {true, false}) {
      for (const Sample& sample : samples) {
        std::vector<Place> changed = sample.draft.Tensors();
        const auto value = [&](Place place) {
          return sample.draft.tensor(place).*property;
        };
        std::erase_if(changed, [&](Place place) {
          return value(place) == given_.tensor(place).*property;
        });
        const bool is_guarded = std::ranges::any_of(changed, [&](Place place) {
          return blamed.contains(place) && blamed[place].contains(value(place));
        });
        if ((changed.size() == 1) != alone || is_guarded ||
            Explains(rules_, sample))
          continue;
        for (const Place place : changed) blamed[place].insert(value(place));
      }
    }
    std::erase_if(samples, [&](const Sample& sample) {
      return !Explains(rules_, sample);
    });
    return blamed;
  }

  // A condition on one tensor of a list holds for all.
  void GuardTensor(Place place, const Code& condition) {
    if (given_.operands[place.argument].kind != Operand::Kind::kTensors)
      return Guard(Filled(condition, {writer_.Item(place)}));
    const Code each = Both(writer_.FreeName("each"));
    const Code list = writer_.Value(place.argument);
    const Code holds = Filled(condition, {each});
    Guard({Filled(Both("all(% for % in %)"), {holds, each, list}).python,
           Filled(Both("std::all_of(%.begin(), %.end(), [&](const at::Tensor& "
                       "%) { return %; })"),
                  {list, list, each, holds})
               .cpp});
  }

  void GuardDtypes() {
    std::map<Place, std::set<Dtype>> blamed =
        Blame(samples_.other_dtypes, &TensorDraft::dtype);
    for (const Place place : given_.Tensors()) {
      std::set<Dtype> good = {given_.tensor(place).dtype};
      for (const Sample& sample : samples_.other_dtypes)
        good.insert(sample.draft.tensor(place).dtype);
      // With one dtype, a result that has it may as well be fixed.
      const bool is_open =
          good.size() == 1 &&
          std::ranges::any_of(rules_, [&](const ResultRule& rule) {
            return rule.dtype_source == ResultRule::DtypeSource::kTensor &&
                   rule.dtype_of == place;
          });
      if (!is_open && !blamed.contains(place)) continue;
      std::vector<Code> names;
      for (const Dtype dtype : kDtypes) {
        if (good.contains(dtype) && !blamed[place].contains(dtype))
          names.push_back(DtypeCode(dtype));
      }
      if (names.empty()) names.push_back(DtypeCode(given_.tensor(place).dtype));
      GuardTensor(
          place,
          names.size() == 1
              ? Filled({"%.dtype == %", "%.scalar_type() == %"},
                       {Both("%"), names[0]})
              : Code{"%.dtype in (" + Joined(names, Both(", ")).python + ")",
                     "std::set{" + Joined(names, Both(", ")).cpp +
                         "}.count(%.scalar_type())"});
    }
  }

  // Gives whether a guard was needed.
  bool GuardFarSizes() {
    const bool is_new = std::ranges::count(options_.confirmed, rules_) == 0;
    const FarSizes far = TryFarSizes(lab_, space_, LeanPoint(least_), rules_,
                                     is_new ? kFarthestAmount : kFartherAmount);
    edges_.insert(edges_.end(), far.samples.begin(), far.samples.end());
    std::vector<Code> factors;
    factors.reserve(far.bounded.size());
    for (const Place place : far.bounded) factors.push_back(AmountAt(place));
    if (factors.empty()) return false;
    Guard(Filled(Both("% <= %"),
                 {Joined(factors, Both(" * ")), Both(absl::StrCat(far.most))}));
    return true;
  }

  CaseAnswer Guarded() {
    std::vector<Code> fixed_sizes;
    for (const Place place : space_.Fixed()) {
      const int64_t amount = *given_.Get(place);
      Guard(Filled(Both("% == %"),
                   {AmountAt(place), Both(absl::StrCat(amount))}));
      if (!given_.IsNumber(place) && amount > 1)
        fixed_sizes.push_back(guards_.back());
    }
    const bool is_bounded = GuardFarSizes();
    const std::vector<size_t> bases = TellingSamples(2);
    for (size_t i = 0; i < space_.moves().size(); ++i) {
      GuardLeast(i, bases);
      if (crashes_beyond_[i] >= kMostCrashesBeyond)
        Guard(fixed_sizes.emplace_back(CapOf(i)));
      if (space_.moves()[i].members.size() > 1)
        GuardAgreement(space_.moves()[i], samples_.plain[bases[0]].draft);
    }
    GuardEmptiness(samples_.plain[bases[0]].draft);
    const bool fits_examples = GuardExamples();
    // A size of 1 leaves a layout open, and kernels settle that in many ways.
    for (size_t move = 0; move < space_.moves().size() && least_ == 1; ++move) {
      Point point = points_[bases[0]];
      point[move] = 1;
      if (const std::optional<Draft> draft = space_.At(point);
          draft && lab_.Run(*draft))
        AddLayouts(*draft);
    }
    for (const auto& [place, layouts] :
         Blame(samples_.other_layouts, &TensorDraft::arrangement))
      GuardTensor(place, Both("%.is_contiguous()"));
    GuardDtypes();
    CaseAnswer answer = {.rules = rules_,
                         .guards = guards_,
                         .is_bounded = is_bounded,
                         .fixed_sizes = fixed_sizes,
                         .samples = std::move(samples_.plain)};
    for (const auto* others :
         {&samples_.other_layouts, &samples_.other_dtypes, &edges_})
      answer.samples.insert(answer.samples.end(), others->begin(),
                            others->end());
    // An integer of 0 or less has been left out so far.
    const bool is_left_out =
        std::ranges::any_of(given_.Amounts(), [&](Place place) {
          return given_.IsNumber(place) && given_.Get(place) < least_;
        });
    if (!fits_examples || (is_left_out && Contradicts(given_)))
      answer.trouble = "the formulas do not hold for each example";
    return answer;
  }

  Lab& lab_;
  const Writer writer_;
  const Space space_;
  const Draft given_;
  const std::vector<Draft>& examples_;
  const StudyOptions& options_;
  int64_t least_ = 1;
  // For each move, the most that the kernel has taken, and how often it has
  // since crashed on more. Crashes are slow, so the search then stays below.
  Point largest_ = space_.Start();
  std::vector<int> crashes_beyond_ = std::vector<int>(largest_.size());
  // Past those of the examples.
  uint64_t draws_ = 1000;
  Samples samples_;
  // Of each plain sample.
  std::vector<Point> points_;
  std::vector<ResultRule> rules_;
  std::vector<Code> guards_;
  // Those with an amount below the least or far above the others, or with
  // sizes that disagree.
  std::vector<Sample> edges_;
};

}  // namespace

CaseAnswer Study(Lab& lab, const Case& subject, const StudyOptions& options) {
  Student student(lab, subject, options);
  CaseAnswer first = student.Answer(1);
  if (first.trouble.empty()) return first;
  // Many kernels treat a size of 1 in a way of its own.
  CaseAnswer second = student.Answer(2);
  return second.trouble.empty() ? second : first;
}

}  // namespace faux::internal::derivation
