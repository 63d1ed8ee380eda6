// Learns which sizes and integers of a call must change together, and draws
// other valid calls from that.

#ifndef FAUX_CROSSREF_AUDIT_DERIVE_MOVES_H_
#define FAUX_CROSSREF_AUDIT_DERIVE_MOVES_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "crossref/audit/derive/draft.h"
#include "crossref/audit/derive/lab.h"

namespace faux::internal::derivation {

// One amount that can change. Each member, less its offset, is a multiple of
// it.
struct Move {
  struct Member {
    Place place;
    int64_t offset = 0;
  };

  std::vector<Member> members;
  // In the call from which it was learned.
  int64_t start = 1;
  // The kernel takes only every so many values.
  int64_t step = 1;
};

// The amount of each move.
using Point = std::vector<int64_t>;

class Space {
 public:
  // The kernel must accept `seed`.
  Space(Lab& lab, Draft seed);

  const Draft& seed() const { return seed_; }
  const std::vector<Move>& moves() const { return moves_; }
  // The amounts that no move changes.
  std::vector<Place> Fixed() const;

  Point Start() const;
  // Nothing if a size would be negative, or no integer.
  std::optional<Draft> At(const Point& point) const;

  // Each amount is at least `least`. Now and then one is past a kernel's tiles.
  Point Draw(Lab& lab, int64_t least) const;
  int64_t DrawAmount(Lab& lab, size_t move, int64_t least, bool large) const;

 private:
  bool Accepts(Lab& lab, const Move& move, int64_t amount) const;
  bool TryMove(Lab& lab, std::vector<Move::Member> members);
  void FindPartners(Lab& lab, Place leader);
  bool Moves(Place place) const;

  Draft seed_;
  std::vector<Move> moves_;
};

// Reads the example's integers in the way that lets most sizes change.
Draft WithBestFillings(Lab& lab, Draft example);

}  // namespace faux::internal::derivation

#endif  // FAUX_CROSSREF_AUDIT_DERIVE_MOVES_H_
