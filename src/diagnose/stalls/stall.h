#pragma once

// When a quiet job is a stalled one.

#include <optional>

#include "diagnose/stalls/blockage.h"

namespace jobmedic {

struct Stall {
  std::optional<Blockage> blockage;  // empty if the job's threads could not be seen
  Millis since{};                    // the last progress
  Millis time{};
  bool due = false;       // it has lasted long enough to be reported
  bool overdue = false;   // --stall-after has passed
  bool hopeless = false;  // it may be ended without waiting for that
  bool is_noisy = false;  // it has printed since, though nothing new
};

// What a survey shows, whether it is due or not. The result points into both arguments.
Stall assess(const Timeline& timeline, const Survey& survey);

// The stall that the job was in at `time`, going by the recorded survey or else by the samples.
std::optional<Stall> stall_at(const Timeline& timeline, Millis time = Millis::max());

// Whether the verdict can only be `possible`, because the wait may be part of the job's plan.
bool is_in_doubt(const Stall& stall);

// One node cannot tell whether such a wait is a fault, but its survey is needed when the records are merged.
bool may_await_other_nodes(const Timeline& timeline, const Stall& stall);

// Whether --stall-after has passed by the samples, with no survey on record to say better.
bool is_overdue_by_samples(const Timeline& timeline);

// Whether --on-stall kill may end the job now.
bool may_end_stalled_job(const Timeline& timeline);

// When a step counter last moved or the stacks showed training; while no count is under way, also when the
// job last wrote anything.
Millis last_progress(const Timeline& timeline, Millis time);

// The same, but lines that only repeat earlier ones do not count.
Millis last_news(const Timeline& timeline, Millis time);

// When the stacks last showed training.
std::optional<Millis> last_training(const Timeline& timeline, const Survey& survey);

}  // namespace jobmedic
