#pragma once

// Between two attempts of --heal nobody records, yet the job is not over. A lock on the finished attempt's
// events says so, and unlike a marker file it ends when jobmedic is killed.

#include "record/folder.h"

namespace jobmedic {

// Lasts while the descriptor is open.
Fd hold_for_healing(const Path& record);

bool is_held_for_healing(const Path& record);

}  // namespace jobmedic
