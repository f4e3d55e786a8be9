#pragma once

// The shape of memory use over time.

#include <optional>
#include <string_view>

#include "record/timeline.h"

namespace jobmedic {

struct Growth {
  Bytes bytes;
  Millis period;
  bool with_steps;
};

// The longest stretch between `from` and `to`, ending at `to`, over which a pool filled steadily and used up
// at least as much room as is left. A stretch without steps must last `shortest_without_steps`.
std::optional<Growth> threatening_growth(const Timeline& timeline, std::string_view pool, Millis from,
                                         Millis to, Millis shortest_without_steps);

enum class Shape : std::uint8_t { from_start, leak, spike, at_the_edge };

struct MemoryHistory {
  Shape shape = Shape::from_start;
  Growth growth{};  // of a leak
  Bytes usual = 0;  // before a spike, or at the edge
};

MemoryHistory memory_history(const Timeline& timeline, std::string_view pool, Millis born, Millis died);

// A warning worth giving now, if there is one.
std::optional<MemoryForecast> forecast_memory(const Timeline& timeline);

}  // namespace jobmedic
