#pragma once

#include "record/timeline.h"

namespace jobmedic {

// For a survey, which keeps it when the tracebacks have been thinned.
std::optional<Flood> find_flood(const Timeline& timeline, Millis time);

// Its workers die of the exception, and are replaced.
bool is_respawning(const Flood& flood);

}  // namespace jobmedic
