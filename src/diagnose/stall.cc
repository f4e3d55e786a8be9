#include "diagnose/stall.h"

#include <algorithm>

#include "diagnose/recovery.h"

namespace jobmedic {

std::optional<Millis> stalled_since(const Timeline& timeline) {
  if (!timeline.run.stall_after || (timeline.root_end() != nullptr && !timeline.stall_kill))
    return std::nullopt;
  const Sample* sample =
      timeline.sample_at(timeline.stall_kill ? timeline.stall_kill->time - 1ms : Millis::max());
  if (sample == nullptr || sample->process_count == 0) return std::nullopt;
  const Progress progress = timeline.progress_at(sample->time);
  // One number alone may be a setting that the job printed, and a finished count says nothing of what
  // follows.
  const bool counting = progress.steps > 1 && !had_completed(timeline, sample->time);
  const Millis last = counting ? last_step_time(timeline, sample->time).value_or(0ms)
                               : std::max(progress.time, sample->last_working);
  const bool stalled = sample->time - std::max(last, sample->last_suspended) >= *timeline.run.stall_after;
  return stalled ? std::optional(last) : std::nullopt;
}

}  // namespace jobmedic
