#pragma once

#include <span>

#include "record/threads.h"
#include "stacks/raw_stacks.h"

namespace jobmedic {

// What working out native stacks takes, beyond the pages of files.
inline constexpr Bytes kNativeStacksNeed = 16 * kMiB;

// Replaces the stacks in `views` with interleaved ones. The work is done by a child that the kernel kills
// first when memory runs out, and that is abandoned if it takes too long. Returns false if so.
bool add_native_stacks(std::span<const RawProcess> raw, std::span<ProcessView> views);

// Keeps one of each kind of idle thread, so that a pool of hundreds does not fill the record.
void fold_idle_threads(ProcessView& view);

}  // namespace jobmedic
