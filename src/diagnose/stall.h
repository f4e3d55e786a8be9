#pragma once

#include <optional>

#include "record/timeline.h"

namespace jobmedic {

// When the job last made progress, if that is longer ago than the user's --stall-after.
// Progress is a step; while no count is under way, it is any output, CPU use or reading.
std::optional<Millis> stalled_since(const Timeline& timeline);

}  // namespace jobmedic
