#pragma once

// Whether the job went on normally after something that looked bad.

#include "diagnose/job/death.h"

namespace jobmedic {

Count steps_between(const Timeline& timeline, Millis from, Millis to);
Millis cpu_between(const Timeline& timeline, Millis from, Millis to);

// When a step counter last moved, up to `time`.
std::optional<Millis> last_step_time(const Timeline& timeline, Millis time);

// Whether the last counter before `time` had reached its total.
bool had_completed(const Timeline& timeline, Millis time);

bool steps_followed(const Timeline& timeline, Millis time, Millis until = Millis::max());

// A trainer goes on for a while on the batches that a dead worker or reader thread had queued.
inline constexpr Count kMostQueuedSteps = 100;

// Steps followed; or, for a job that counts none, lasting output or work.
bool has_recovered(const Timeline& timeline, const Death& death);

}  // namespace jobmedic
