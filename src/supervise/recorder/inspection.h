#pragma once

// Timelines made at one moment, of what we did not watch. Each function throws Error.

#include <string>

#include "record/timeline.h"

namespace jobmedic {

// A running process and its descendants, with one survey.
Timeline inspect_tree(int pid, bool native);

// A dead process, with its crash; or with a survey, if the core was taken from a live one.
Timeline inspect_core(const std::string& path);

// The process that started `pid`.
int parent_of(int pid);

}  // namespace jobmedic
