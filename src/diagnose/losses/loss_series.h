#pragma once

// Which series of losses speak for the job.

#include <vector>

#include "diagnose/losses/loss_fault.h"

namespace jobmedic {

// The rest were never meant to be finite or to fall: a rate finder, or the row of an empty class.
struct SortedSeries {
  std::vector<const LossSeries*> judged;
  std::vector<const LossSeries*> left_behind;  // trials among others, and runs that were started again
};

SortedSeries sort_series(std::span<const LossCurve> curves, Patience patience);

// In the job's output, of values finite or not.
Count first_line_of(const LossSeries& series);
Count last_line_of(const LossSeries& series);

}  // namespace jobmedic
