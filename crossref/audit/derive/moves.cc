#include "crossref/audit/derive/moves.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <utility>

namespace faux::internal::derivation {
namespace {

using Members = std::vector<Move::Member>;

// For the partners of one size.
constexpr int kMostTries = 250;
constexpr double kMostDrawnElements = 1 << 17;

std::optional<Draft> Moved(Draft draft, const std::vector<Move>& moves,
                           const Point& point) {
  struct Scale {
    double above = 1;
    double below = 1;
    int64_t offset = 0;
  };
  std::map<Place, Scale> scales;
  for (size_t i = 0; i < moves.size(); ++i) {
    for (const auto& [place, offset] : moves[i].members) {
      Scale& scale = scales[place];
      scale = {scale.above * static_cast<double>(point[i]),
               scale.below * static_cast<double>(moves[i].start), offset};
    }
  }
  for (const auto& [place, scale] : scales) {
    const double amount =
        static_cast<double>(*draft.Get(place) - scale.offset) * scale.above /
        scale.below;
    if (amount != std::floor(amount) || std::abs(amount) > 1e12)
      return std::nullopt;
    const int64_t value = static_cast<int64_t>(amount) + scale.offset;
    if (value < 0 && !draft.IsNumber(place)) return std::nullopt;
    draft.Set(place, value);
  }
  return draft;
}

// Calls `visit` with `chosen` and each `count` more of `others`, until it gives
// true.
bool AnySubset(Members& chosen, c10::ArrayRef<Move::Member> others,
               size_t count, absl::FunctionRef<bool()> visit) {
  if (count == 0) return visit();
  for (size_t i = 0; i + count <= others.size(); ++i) {
    if (chosen.back().place == others[i].place) continue;
    chosen.push_back(others[i]);
    const bool is_found =
        AnySubset(chosen, others.slice(i + 1), count - 1, visit);
    chosen.pop_back();
    if (is_found) return true;
  }
  return false;
}

}  // namespace

Space::Space(Lab& lab, Draft seed) : seed_(std::move(seed)) {
  std::vector<Place> places = seed_.Amounts();
  for (const Place place : places) {
    // Nothing is a multiple of 0, so such an amount starts from 1.
    if (*seed_.Get(place) > 0) {
      TryMove(lab, {{place}});
      continue;
    }
    Draft other = seed_;
    other.Set(place, 1);
    if (!lab.Run(other)) continue;
    seed_ = other;
    moves_.push_back({.members = {{place}}});
  }
  // A product is found from its factors.
  std::ranges::stable_sort(places, {},
                           [&](Place place) { return *seed_.Get(place); });
  for (const Place place : places) {
    if (!Moves(place) && *seed_.Get(place) > 0) FindPartners(lab, place);
  }
}

bool Space::Moves(Place place) const {
  return std::ranges::any_of(moves_, [&](const Move& move) {
    return std::ranges::count(move.members, place, &Move::Member::place) > 0;
  });
}

std::vector<Place> Space::Fixed() const {
  std::vector<Place> places = seed_.Amounts();
  std::erase_if(places, [&](Place place) { return Moves(place); });
  return places;
}

bool Space::Accepts(Lab& lab, const Move& move, int64_t amount) const {
  const std::optional<Draft> draft = Moved(seed_, {move}, {amount});
  return draft && lab.Run(*draft);
}

bool Space::TryMove(Lab& lab, Members members) {
  Move move = {.members = std::move(members), .start = 0};
  for (const auto& [place, offset] : move.members)
    move.start = std::gcd(move.start, *seed_.Get(place) - offset);
  const int64_t start = move.start;
  const bool is_alone = move.members.size() == 1;
  // A size of 1 may only be broadcast.
  const int64_t least =
      is_alone && seed_.IsNumber(move.members[0].place) ? 0 : 2;
  const bool doubles = Accepts(lab, move, 2 * start);
  if (!doubles &&
      !(is_alone && (Accepts(lab, move, start + 1) ||
                     (start > least && Accepts(lab, move, start - 1)) ||
                     (start > 2 * least && start % 2 == 0 &&
                      Accepts(lab, move, start / 2)))))
    return false;
  while (doubles && move.step < start && !Accepts(lab, move, start + move.step))
    move.step *= 2;
  move.step = std::min(move.step, start);
  moves_.push_back(std::move(move));
  return true;
}

void Space::FindPartners(Lab& lab, Place leader) {
  const int64_t value = *seed_.Get(leader);
  Members equal;
  Members related;
  for (const Place place : seed_.Amounts()) {
    const int64_t other = *seed_.Get(place);
    if (place == leader || other <= 0) continue;
    if (other == value) equal.push_back({place});
    // Offsets have one item more than there are rows.
    for (const int64_t offset : {0, 1, -1}) {
      const int64_t rest = other - offset;
      if (rest > 0 &&
          (rest % value == 0 || (offset == 0 && rest > 1 && value % rest == 0)))
        related.push_back({place, offset});
    }
  }
  Members column = equal;
  std::erase_if(column, [&](const Move::Member& each) {
    return each.place.argument != leader.argument ||
           each.place.dim != leader.dim;
  });
  int tries = 0;
  Members chosen = {{leader}};
  bool is_found = false;
  const auto visit = [&] {
    return (is_found = TryMove(lab, chosen)) || ++tries > kMostTries;
  };
  if (column.size() > 1 && AnySubset(chosen, column, column.size(), visit))
    return;
  for (size_t count = 1;
       count <= std::max<size_t>(equal.size(), 3) && tries <= kMostTries;
       ++count) {
    if (AnySubset(chosen, equal, count, visit) ||
        (count <= 3 && AnySubset(chosen, related, count, visit)))
      break;
  }
  if (!is_found && !equal.empty())
    AnySubset(chosen, equal, equal.size(), visit);
}

Point Space::Start() const {
  Point point;
  for (const Move& move : moves_) point.push_back(move.start);
  return point;
}

std::optional<Draft> Space::At(const Point& point) const {
  return Moved(seed_, moves_, point);
}

int64_t Space::DrawAmount(Lab& lab, size_t move, int64_t least,
                          bool large) const {
  int64_t amount = 0;
  if (large) {
    const int64_t power = int64_t{16} << lab.Pick(9);
    amount =
        lab.Pick(2) == 0 ? power + lab.Pick(3) - 1 : power + lab.Pick(power);
  } else if (seed_.IsNumber(moves_[move].members[0].place)) {
    amount = lab.Pick(4) == 0 ? 1 : 1 + lab.Pick(lab.Pick(3) == 0 ? 12 : 5);
  } else {
    // Those with many divisors are valid more often.
    amount = lab.Pick(5) == 0 ? 4 * (1 + lab.Pick(6))
                              : 1 + lab.Pick(lab.Pick(3) == 0 ? 18 : 7);
  }
  const int64_t step = moves_[move].step;
  const int64_t first = (moves_[move].start - 1) % step + 1;
  amount = large ? first + amount / step * step : first + (amount - 1) * step;
  return amount < least ? amount + step * least : amount;
}

Point Space::Draw(Lab& lab, int64_t least) const {
  Point point = Start();
  const int64_t kind = lab.Pick(12);
  const int64_t large =
      kind < 4 && !point.empty() ? lab.Pick(std::ssize(point)) : -1;
  for (size_t i = 0; i < point.size(); ++i) {
    // A kernel with narrow bounds takes little else than the example's amounts.
    if (kind != 4 || lab.Pick(2) == 0)
      point[i] = DrawAmount(lab, i, least, std::cmp_equal(i, large));
    if (kind == 5 && moves_[i].step == 1) point[i] = point[0];
  }
  for (int round = 0; round < 64; ++round) {
    const std::optional<Draft> draft = At(point);
    if (!draft ||
        draft->Elements() <= kMostDrawnElements / (large < 0 ? 8 : 1) ||
        point.empty())
      break;
    // The large one shrinks last.
    const auto move = static_cast<size_t>(lab.Pick(std::ssize(point)));
    const int64_t step = moves_[move].step;
    if (std::cmp_not_equal(move, large) || round > 32)
      point[move] -= (point[move] - least) / step / 2 * step;
  }
  return point;
}

Draft WithBestFillings(Lab& lab, Draft example) {
  const auto fixed_sizes = [&](const Draft& draft) {
    return std::ranges::count_if(Space(lab, draft).Fixed(), [&](Place place) {
      return !draft.IsNumber(place);
    });
  };
  int64_t least = fixed_sizes(example);
  for (const Place place : example.Tensors()) {
    for (const Filling& filling :
         std::vector(example.tensor(place).other_fillings)) {
      if (least == 0) return example;
      Draft other = example;
      other.tensor(place).filling = filling;
      // Calls are told apart by it, and not by their fillings.
      other.seed = lab.Pick(INT64_MAX);
      if (const int64_t count = fixed_sizes(other); count < least) {
        least = count;
        example = other;
      }
    }
  }
  return example;
}

}  // namespace faux::internal::derivation
