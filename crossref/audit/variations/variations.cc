#include "crossref/audit/variations/variations.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <random>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "crossref/audit/variations/edits.h"
#include "crossref/audit/variations/relations.h"
#include "fake/dispatch/operator.h"

namespace faux::internal {

namespace {

// Tensors and sizes past these are varied only together with the others.
constexpr size_t kMostAlone = 6;
constexpr int kCombinations = 16;
// On both sides of the tiles that kernels work in.
constexpr int64_t kLargeSizes[] = {31, 64, 129, 1024, 1056, 4099};
constexpr int64_t kMostElements = 1 << 20;

constexpr std::pair<Layout, const char*> kNamedLayouts[] = {
    {Layout::kChannelsLast, "channels-last"},
    {Layout::kTransposed, "transposed"},
    {Layout::kReversed, "dimensions reversed"},
    {Layout::kGapped, "gapped"},
    {Layout::kPadded, "padded rows"},
    {Layout::kOffset, "offset"},
    {Layout::kBroadcast, "broadcast"}};

class Variations {
 public:
  Variations(const ParsedCall& example, uint64_t seed)
      : dense_(example),
        tensors_(TensorsOf(example)),
        positions_(PositionsOf(example)),
        alone_(std::min(tensors_.size(), kMostAlone)),
        random_(seed) {
    MakeDense(dense_, kAllTensors);
    SetRequiresGrad(dense_, kAllTensors, false);
  }

  std::vector<Trial> Singles() && {
    Add("contiguous");
    AddLayouts();
    AddSizes();
    AddLargeSizes();
    AddRanks();
    AddNearMisses();
    AddDtypes();
    AddLazy();
    AddAliases();
    AddModes();
    return std::move(trials_);
  }

  std::vector<Trial> LayoutsAlone() && {
    Add("contiguous");
    for (const auto& [layout, name] : std::span(kNamedLayouts).first(4)) {
      SetLayout(Add(name).call, kAllTensors, layout);
      if (alone_ > 1) SetLayout(Add(name, 0).call, 0, layout);
    }
    return std::move(trials_);
  }

  std::vector<Trial> Combinations(c10::ArrayRef<Dtype> dtypes) && {
    const std::vector<int64_t> sizes = DistinctSizes(dense_);
    for (int i = 0; i < kCombinations && alone_ > 0; ++i) {
      Trial& trial = Add("other values");
      trial.doubt = Doubt::kGuessed;
      if (!dtypes.empty() && Pick(2) == 0) {
        const Dtype dtype = dtypes[Pick(dtypes.size())];
        SetDtype(trial.call, kAllTensors, dtype);
        absl::StrAppend(&trial.name, ", ", DtypeName(dtype));
        trial.other_dtype = dtype != MainDtype(dense_);
        Raise(trial, DoubtOfCast(kAllTensors, dtype));
      }
      if (!sizes.empty() && Pick(2) == 0) {
        const int64_t from = sizes[Pick(sizes.size())];
        const int64_t to = std::array<int64_t, 4>{0, 1, 1, from + 1}[Pick(4)];
        Resize(trial, from, to);
        absl::StrAppend(&trial.name, ", size ", from, " -> ", to);
      }
      DrawValues(trial.call, random_);
      for (size_t each = 0; each < alone_; ++each) {
        SetLayout(trial.call, each,
                  kNamedLayouts[Pick(std::size(kNamedLayouts))].first);
      }
      absl::StrAppend(&trial.name, ", mixed layouts");
    }
    return std::move(trials_);
  }

  std::vector<Trial> ForGradients() && {
    DrawValues(Add("other values").call, random_);
    for (int i = 0; i < 2; ++i)
      DrawValues(Add("values of both signs").call, random_, /*any_sign=*/true);
    if (!c10::isComplexType(MainDtype(dense_).value_or(kComplexFloat))) {
      AddCast(kAllTensors, kComplexFloat);
      DrawValues(trials_.back().call, random_);
    }
    for (Trial& trial : trials_) {
      trial.other_values = true;
      Raise(trial, Doubt::kGuessed);
    }
    return std::move(trials_);
  }

 private:
  size_t Pick(size_t count) { return random_() % count; }

  Trial& Add(std::string name, Which which = kAllTensors) {
    if (which && tensors_.size() > 1) {
      absl::StrAppend(
          &name, " (",
          dense_.op->schema().arguments()[positions_[*which]].name(), ")");
    }
    return trials_.emplace_back(Trial{.call = dense_, .name = std::move(name)});
  }

  static void Raise(Trial& trial, Doubt doubt) {
    trial.doubt = std::max(trial.doubt, doubt);
  }

  // A program has an empty batch, but hardly an empty row.
  bool MayBeEmpty(int64_t size) const {
    return tensors_[0]->meta.dim() > 0 && tensors_[0]->meta.sizes[0] == size;
  }

  // As the five numbers of a box, which a kernel need not check.
  bool MayBeRecord(int64_t size) const {
    return size <= 8 &&
           std::ranges::any_of(std::span(tensors_).subspan(1),
                               [&](const auto* tensor) {
                                 return tensor->meta.dim() > 1 &&
                                        tensor->meta.sizes.back() == size;
                               });
  }

  void Resize(Trial& trial, int64_t from, int64_t to) const {
    trial.other_sizes = true;
    Raise(trial, ChangeSize(trial.call, from, to).doubt);
    if (MayBeRecord(from) || from < 2) Raise(trial, Doubt::kGuessed);
    if (to == 0 && !MayBeEmpty(from)) Raise(trial, Doubt::kOdd);
  }

  void AddSize(int64_t dim, int64_t size, Which which) {
    Trial& trial =
        Add(absl::StrCat("size ", size, " in dimension ", dim), which);
    SetSize(trial.call, which, dim, size);
    trial.other_sizes = true;
    const bool fits = KeepsRelations(dense_, trial.call) &&
                      !HasIndices(dense_) &&
                      (size > 0 || (dim == 0 && which.value_or(0) == 0));
    trial.doubt = fits ? Doubt::kGuessed : Doubt::kOdd;
    if (!fits && size == 1 && which) trial.proof = Proof::kBroadcasts;
  }

  ParsedCall& AddRank(std::string name, int64_t rank,
                      Which which = kAllTensors) {
    Trial& trial = Add(std::move(name), which);
    SetRank(trial.call, which, rank);
    trial.other_sizes = true;
    trial.doubt = Doubt::kOdd;
    trial.proof = rank > 0 ? Proof::kBatches : Proof::kNone;
    return trial.call;
  }

  Doubt DoubtOfCast(Which which, Dtype dtype) const {
    const Dtype old = which ? tensors_[*which]->meta.dtype
                            : MainDtype(dense_).value_or(dtype);
    const DtypeSet indices = DtypeSet(kLong) | kInt;
    if (indices.has(old) && indices.has(dtype)) return Doubt::kGuessed;
    if (old != dtype && !(kFloating.has(old) && kFloating.has(dtype)))
      return Doubt::kOdd;
    if (which) return dtype == kDouble ? Doubt::kOdd : Doubt::kGuessed;
    const bool is_uniform = std::ranges::all_of(
        tensors_,
        [&](const auto* tensor) { return tensor->meta.dtype == old; });
    return is_uniform ? Doubt::kNone : Doubt::kGuessed;
  }

  void AddCast(Which which, Dtype dtype) {
    Trial& trial = Add(std::string(DtypeName(dtype)), which);
    trial.other_dtype = dtype != MainDtype(dense_) || which;
    if (!which) trial.uniform_dtype = dtype;
    SetDtype(trial.call, which, dtype);
    trial.doubt = DoubtOfCast(which, dtype);
  }

  void AddLayouts() {
    for (const auto& [layout, name] : kNamedLayouts) {
      Trial& all = Add(name);
      all.thorough = true;
      SetLayout(all.call, kAllTensors, layout);
      for (size_t i = 0; i < alone_; ++i)
        SetLayout(Add(name, i).call, i, layout);
    }
  }

  std::vector<int64_t> SomeSizes() const {
    std::vector<int64_t> sizes = DistinctSizes(dense_);
    sizes.resize(std::min(sizes.size(), kMostAlone));
    return sizes;
  }

  void AddSizes() {
    for (const int64_t from : SomeSizes()) {
      for (const int64_t to : {int64_t{0}, int64_t{1}, from + 1, 2 * from}) {
        Resize(Add(absl::StrCat(to == 0 ? "empty: " : "", "size ", from, " -> ",
                                to)),
               from, to);
      }
    }
    for (const int64_t dim : {0, 1, -1}) {
      for (const int64_t size : {0, 1}) AddSize(dim, size, kAllTensors);
    }
  }

  void AddLargeSizes() {
    const int64_t elements = ElementsOf(dense_);
    for (const int64_t from : SomeSizes()) {
      for (const int64_t to : kLargeSizes) {
        if (to <= from ||
            elements / std::max<int64_t>(from, 1) * to > kMostElements)
          continue;
        Trial& trial = Add(absl::StrCat("size ", from, " -> ", to));
        Resize(trial, from, to);
        trial.light = true;
        if (trial.doubt == Doubt::kOdd ||
            ElementsOf(trial.call) > kMostElements)
          trials_.pop_back();
      }
    }
  }

  void AddRanks() {
    const int64_t highest = HighestRank(dense_);
    AddRank("0-dim", 0);
    AddRank("one more dimension", highest + 1);
    if (highest > 1) AddRank("one dimension fewer", highest - 1);
    // Channels-last needs its rank, and shows only with more than one channel.
    for (const int64_t rank : {4, 5}) {
      if (highest > rank) continue;
      for (const bool grown : {false, true}) {
        ParsedCall& call =
            AddRank(absl::StrCat(rank, "-dim, channels-last"), rank);
        if (grown) ReplaceSizes(call, {{1, 2}});
        SetLayout(call, kAllTensors, Layout::kChannelsLast);
      }
    }
  }

  void AddNearMisses() {
    for (size_t i = 0; i < alone_; ++i) {
      const TensorMeta& meta = tensors_[i]->meta;
      for (int64_t dim = 0; dim < std::min<int64_t>(meta.dim(), kMostAlone);
           ++dim) {
        for (const int64_t to :
             {meta.sizes[dim].value() + 1, int64_t{1}, int64_t{0}})
          AddSize(dim, to, i);
      }
      AddRank("one more dimension", meta.dim() + 1, i);
      if (meta.dim() > 1) AddRank("one dimension fewer", meta.dim() - 1, i);
    }
  }

  void AddDtypes() {
    for (const Dtype dtype : kTriedDtypes) {
      if (!tensors_.empty()) AddCast(kAllTensors, dtype);
    }
    for (size_t i = 0; i < alone_ && tensors_.size() > 1; ++i) {
      for (const Dtype dtype : {kDouble, kFloat, kBFloat16, kInt}) {
        AddCast(i, dtype);
      }
    }
  }

  void AddLazy() {
    const Dtype main = MainDtype(dense_).value_or(kFloat);
    const Dtype complex = c10::isComplexType(main) ? main : kComplexFloat;
    for (size_t i = 0; i <= std::min<size_t>(alone_, 2); ++i) {
      const Which which = i == 0 ? kAllTensors : Which(i - 1);
      Trial& conj = Add("conj view", which);
      conj.other_dtype = complex != main;
      SetDtype(conj.call, kAllTensors, complex);
      SetLazy(conj.call, which, /*conj=*/true, /*neg=*/false);
      conj.doubt = Doubt::kOdd;
      Trial& neg = Add("neg view", which);
      SetLazy(neg.call, which, /*conj=*/false, /*neg=*/true);
      neg.doubt = Doubt::kOdd;
    }
  }

  // Kernels may refuse to write to what they read, so those stay apart.
  void AddAliases() {
    const auto& slots = dense_.op->plan().arguments;
    for (size_t second = 1; second < alone_; ++second) {
      for (size_t first = 0; first < second; ++first) {
        const TensorMeta& meta = tensors_[first]->meta;
        const TensorMeta& other = tensors_[second]->meta;
        if (meta.dtype != other.dtype || meta.device != other.device ||
            slots[positions_[first]].written ||
            slots[positions_[second]].written) {
          continue;
        }
        if (meta.sizes == other.sizes) {
          Trial& twice = Add("the same tensor twice", second);
          Alias(twice.call, first, second, 0);
          twice.doubt =
              IsIndexLike(*tensors_[first]) ? Doubt::kOdd : Doubt::kGuessed;
        }
        Alias(Add("aliased inputs", second).call, first, second,
              meta.numel().value());
      }
    }
  }

  void AddModes() {
    Trial& autocast = Add("autocast");
    autocast.autocast = autocast.other_dtype = true;
    for (size_t i = 0; i < alone_; ++i) {
      SetRequiresGrad(Add("requires_grad", i).call, i, true);
    }
    Trial& no_grad = Add("requires_grad with grad mode off");
    no_grad.no_grad = true;
    SetRequiresGrad(no_grad.call, kAllTensors, true);
    for (const double value : {0.0, -1.5, 3.0}) {
      Trial& flat = Add(absl::StrCat("all values ", value));
      flat.other_values = true;
      flat.doubt = HasIndices(dense_) ? Doubt::kOdd : Doubt::kGuessed;
      FlattenValues(flat.call, value);
    }
    Trial& drawn = Add("other values");
    drawn.thorough = true;
    drawn.doubt = Doubt::kGuessed;
    DrawValues(drawn.call, random_);
  }

  ParsedCall dense_;
  const std::vector<const TensorLiteral*> tensors_;
  const std::vector<size_t> positions_;
  const size_t alone_;
  std::mt19937_64 random_;
  std::vector<Trial> trials_;
};

}  // namespace

std::vector<Trial> SingleVariations(const ParsedCall& example, uint64_t seed) {
  return Variations(example, seed).Singles();
}

std::vector<Trial> LayoutVariationsOfLarge(const ParsedCall& example) {
  return Variations(example, /*seed=*/0).LayoutsAlone();
}

std::vector<Trial> GradientVariations(const ParsedCall& example,
                                      uint64_t seed) {
  return Variations(example, seed + 2).ForGradients();
}

std::vector<Trial> CombinedVariations(const ParsedCall& example,
                                      c10::ArrayRef<Dtype> dtypes,
                                      uint64_t seed) {
  return Variations(example, seed + 1).Combinations(dtypes);
}

}  // namespace faux::internal
