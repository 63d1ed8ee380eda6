#include "crossref/audit/variations/variations.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "crossref/audit/variations/edits.h"
#include "fake/dispatch/operator.h"

namespace faux::internal {

namespace {

// Tensors and sizes past these are varied only together with the others.
constexpr size_t kMostAlone = 6;
constexpr int kCombinations = 24;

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
    AddNearMisses();
    AddDtypes();
    AddLazy();
    AddAliases();
    AddModes();
    return std::move(trials_);
  }

  std::vector<Trial> Combinations(c10::ArrayRef<Dtype> dtypes) && {
    const std::vector<int64_t> sizes = DistinctSizes(dense_);
    for (int i = 0; i < kCombinations && alone_ > 0; ++i) {
      Trial& trial = Add("other values");
      if (!dtypes.empty() && Pick(2) == 0) {
        const Dtype dtype = dtypes[Pick(dtypes.size())];
        SetDtype(trial.call, kAllTensors, dtype);
        absl::StrAppend(&trial.name, ", ", DtypeName(dtype));
        trial.other_dtype = dtype != MainDtype(dense_);
      }
      if (!sizes.empty() && Pick(2) == 0) {
        const int64_t from = sizes[Pick(sizes.size())];
        const int64_t to = std::array<int64_t, 4>{0, 1, 1, from + 1}[Pick(4)];
        ReplaceSize(trial.call, from, to, /*in_arguments=*/true);
        absl::StrAppend(&trial.name, ", size ", from, " -> ", to);
        trial.other_sizes = true;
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
    for (Trial& trial : trials_) trial.other_values = true;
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

  ParsedCall& AddResized(std::string name, Which which = kAllTensors) {
    Trial& trial = Add(std::move(name), which);
    trial.other_sizes = true;
    return trial.call;
  }

  void AddCast(Which which, Dtype dtype) {
    Trial& trial = Add(std::string(DtypeName(dtype)), which);
    trial.other_dtype = dtype != MainDtype(dense_) || which;
    if (!which) trial.uniform_dtype = dtype;
    SetDtype(trial.call, which, dtype);
  }

  void AddLayouts() {
    for (const auto& [layout, name] : kNamedLayouts) {
      Trial& all = Add(name);
      all.thorough = true;
      SetLayout(all.call, kAllTensors, layout);
      for (size_t i = 0; i < alone_; ++i)
        SetLayout(Add(name, i).call, i, layout);
    }
    // Channels-last needs its rank, and shows only with more than one channel.
    for (const int64_t rank : {4, 5}) {
      if (HighestRank(dense_) > rank) continue;
      for (const bool grown : {false, true}) {
        ParsedCall& call =
            AddResized(absl::StrCat(rank, "-dim, channels-last"));
        SetRank(call, kAllTensors, rank);
        if (grown) ReplaceSize(call, 1, 2, /*in_arguments=*/false);
        SetLayout(call, kAllTensors, Layout::kChannelsLast);
      }
    }
  }

  void AddSizes() {
    std::vector<int64_t> sizes = DistinctSizes(dense_);
    sizes.resize(std::min(sizes.size(), kMostAlone));
    for (const int64_t from : sizes) {
      for (const int64_t to : {int64_t{0}, int64_t{1}, from + 1}) {
        const std::string name =
            absl::StrCat(to == 0 ? "empty: " : "", "size ", from, " -> ", to);
        ReplaceSize(AddResized(name), from, to, /*in_arguments=*/false);
        ReplaceSize(AddResized(name), from, to, /*in_arguments=*/true);
      }
    }
    for (const int64_t dim : {0, 1, -1}) {
      SetSize(AddResized(absl::StrCat("empty in dimension ", dim)), kAllTensors,
              dim, 0);
      SetSize(AddResized(absl::StrCat("size 1 in dimension ", dim)),
              kAllTensors, dim, 1);
    }
    ParsedCall& ones = AddResized("one element");
    for (const int64_t from : sizes)
      ReplaceSize(ones, from, 1, /*in_arguments=*/true);
    const int64_t rank = HighestRank(dense_);
    SetRank(AddResized("0-dim"), kAllTensors, 0);
    SetRank(AddResized("one more dimension"), kAllTensors, rank + 1);
    if (rank > 1)
      SetRank(AddResized("one dimension fewer"), kAllTensors, rank - 1);
  }

  void AddNearMisses() {
    for (size_t i = 0; i < alone_; ++i) {
      const TensorMeta& meta = tensors_[i]->meta;
      for (int64_t dim = 0; dim < std::min<int64_t>(meta.dim(), kMostAlone);
           ++dim) {
        const int64_t size = meta.sizes[dim].value();
        for (const int64_t to : {size + 1, int64_t{1}, int64_t{0}}) {
          SetSize(
              AddResized(absl::StrCat("size ", to, " in dimension ", dim), i),
              i, dim, to);
        }
      }
      SetRank(AddResized("one more dimension", i), i, meta.dim() + 1);
      if (meta.dim() > 1)
        SetRank(AddResized("one dimension fewer", i), i, meta.dim() - 1);
      SetRank(AddResized("0-dim", i), i, 0);
    }
  }

  void AddDtypes() {
    for (const Dtype dtype : kTriedDtypes) {
      if (!tensors_.empty()) AddCast(kAllTensors, dtype);
    }
    for (size_t i = 0; i < alone_ && tensors_.size() > 1; ++i) {
      for (const Dtype dtype : {kDouble, kBFloat16, kInt}) {
        AddCast(i, dtype);
      }
    }
  }

  void AddLazy() {
    const Dtype main = MainDtype(dense_).value_or(kFloat);
    const Dtype complex = c10::isComplexType(main) ? main : kComplexFloat;
    for (size_t i = 0; i <= alone_; ++i) {
      const Which which = i == 0 ? kAllTensors : Which(i - 1);
      Trial& conj = Add("conj view", which);
      conj.other_dtype = complex != main;
      SetDtype(conj.call, kAllTensors, complex);
      SetLazy(conj.call, which, /*conj=*/true, /*neg=*/false);
      SetLazy(Add("neg view", which).call, which, /*conj=*/false, /*neg=*/true);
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
          Alias(Add("the same tensor twice", second).call, first, second, 0);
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
      FlattenValues(flat.call, value);
    }
    Trial& drawn = Add("other values");
    drawn.thorough = true;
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
