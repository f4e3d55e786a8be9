#pragma once

#include <cstddef>

#include "record/timeline.h"

namespace jobmedic {

// How many events of each kind thinning leaves.
struct Allowance {
  std::size_t recent;    // the newest samples, all of them
  std::size_t spread;    // older samples, evenly over the run
  std::size_t findings;  // ended processes, tracebacks, matches and so on
};

inline constexpr Allowance kUsualAllowance{.recent = 100, .spread = 150, .findings = 100};
inline constexpr Allowance kFullDiskAllowance{.recent = 15, .spread = 15, .findings = 20};

// Drops detail so that a timeline's size does not depend on the run's length.
void thin(Timeline& timeline, const Allowance& allowance);

}  // namespace jobmedic
