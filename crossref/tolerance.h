// How far apart two floating-point values may lie.
//
//   const faux::Tolerance loose = {.rtol = 1e-2, .atol = 1e-3};

#ifndef FAUX_CROSSREF_TOLERANCE_H_
#define FAUX_CROSSREF_TOLERANCE_H_

namespace faux {

// They are close if |actual - expected| <= atol + rtol * |expected|.
struct Tolerance {
  double rtol = 0;
  double atol = 0;
};

}  // namespace faux

#endif  // FAUX_CROSSREF_TOLERANCE_H_
