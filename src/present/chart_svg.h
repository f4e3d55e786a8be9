#pragma once

#include "present/charts.h"
#include "present/markup.h"

namespace jobmedic {

// The time axis that a set of charts shares.
struct TimeAxis {
  Period period;
  Millis since_epoch{};
  std::optional<Millis> fault_at;

  // From 0 at the left edge to 100 at the right.
  [[nodiscard]] double percent(Millis time) const;
};

Html draw_charts(const std::vector<Chart>& charts, const std::vector<Band>& bands, const TimeAxis& axis);

}  // namespace jobmedic
