#pragma once

// What `status` and `wait` share.

#include "present/status_text.h"
#include "record/folder.h"
#include "record/timeline.h"

namespace jobmedic {

// How long a `run` that was started just before us may take to make its record.
inline constexpr Millis kStartUpTime = 2s;

// The record that `source` names, or the records in that folder; without one, the latest run's. Waits for
// them to appear. Throws Error.
std::vector<Path> await_records(const std::optional<std::string>& source, Millis patience);

RunStatus status_of(const Timeline& timeline, const Path& record);

}  // namespace jobmedic
