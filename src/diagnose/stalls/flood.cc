// One exception that is printed again and again. A healthy job may skip bad samples just as loudly, so what
// counts is whether anything reaches the one who waits.

#include "diagnose/stalls/flood.h"

#include <ranges>

#include "catalogue/known_frames.h"
#include "diagnose/job/recovery.h"
#include "diagnose/stalls/scene.h"

namespace jobmedic {
namespace {

constexpr Count kFewestInAFlood = 5;
constexpr Count kLatestMeasured = 20;
constexpr int kMissedIntervals = 4;
constexpr Millis kShortestLull = 3s;
constexpr Millis kShortestFlood = 20s;
constexpr Millis kDenseFlood = 500ms;
constexpr Bytes kSignOfHoarding = 32 * kMiB;

bool is_same_error(const Traceback& one, const Traceback& other) {
  const Frame* frame = deciding_frame(one.frames);
  const Frame* others = deciding_frame(other.frames);
  return one.type == other.type && frame != nullptr && others != nullptr && *frame == *others;
}

// Workers that fill a buffer skip some samples, and keep the rest.
bool keeps_something(const Scene& scene, const Flood& flood) {
  const Sample* before = scene.timeline.sample_at((flood.since + scene.survey.time) / 2);
  const Sample* now = scene.timeline.sample_at(scene.survey.time);
  return before != nullptr && now != nullptr && now->job_memory - before->job_memory > kSignOfHoarding;
}

}  // namespace

std::optional<Flood> find_flood(const Timeline& timeline, Millis time) {
  const Millis last_step = last_step_time(timeline, time).value_or(-1ms);
  std::optional<Flood> largest;
  // The last traceback may be torn, or the second of a chain.
  for (const Traceback& example :
       timeline.tracebacks | std::views::reverse | std::views::take(kFewestInAFlood)) {
    Flood flood{.example = example};
    for (const Traceback& traceback : timeline.tracebacks | std::views::reverse) {
      if (traceback.time <= last_step || !is_same_error(traceback, example)) continue;
      flood.since = traceback.time;
      if (++flood.count <= kLatestMeasured)
        flood.interval = std::max(example.time - traceback.time, 0ms) / flood.count;
    }
    const bool goes_on = time - example.time <= std::max(flood.interval * kMissedIntervals, kShortestLull);
    if (goes_on && flood.count >= kFewestInAFlood && (!largest || flood.count > largest->count))
      largest = std::move(flood);
  }
  if (!largest) return std::nullopt;
  largest->deaths =
      std::ranges::count_if(timeline.processes | std::views::values, [&](const Process& process) {
        return process.seen.role == Role::worker && process.end && process.end->time >= largest->since &&
               process.end->exit_code != 0;
      });
  return largest;
}

bool is_respawning(const Flood& flood) {
  const Traceback& error = flood.example;
  return innermost_meaning(error.frames, FrameMeaning::unguarded_main) != nullptr ||
         (error.thrower == Thrower::child && flood.deaths > 0);
}

MaybeBlockage find_flooded_job(const Scene& scene) {
  if (!scene.survey.flood) return std::nullopt;
  const Flood& flood = *scene.survey.flood;
  const Actor& lead = scene.lead;
  const ThreadView& thread = *lead.thread;
  const Millis lasted = scene.survey.time - std::max(flood.since, flood.saved_at.value_or(0ms));
  const Progress progress = scene.timeline.progress_at(scene.survey.time);
  const bool is_certain = innermost_meaning(flood.example.frames, FrameMeaning::unguarded_main) != nullptr;
  if (lasted < kShortestFlood && !is_certain) return std::nullopt;

  const bool was_stepping = progress.steps > 1 && !had_completed(scene.timeline, scene.survey.time);
  Blockage found{.root = Root::flood, .doubt = Doubt::some, .lead = lead};
  const Millis unserved = std::min({lasted, thread.calm, thread.unfed, thread.mute});
  if (is_respawning(flood)) {
    // Whoever runs one trial after another wakes at the end of each.
    found.held = std::min(lasted, lead.wait().timed ? unserved : thread.still);
  } else if (unserved >= kShortestLull) {
    found.held = unserved;
    if (keeps_something(scene, flood)) return std::nullopt;
    // Whoever waits for a whole task, and not for a batch, hears nothing until its end.
    const bool awaits_batch = lead.takes_from_queue() || lead.is_routine();
    if (!awaits_batch || flood.interval > kDenseFlood)
      found.doubt = was_stepping ? Doubt::much : Doubt::at_work;
  } else {
    // It prints them itself. If it reads nothing, it is not going through data.
    found.held = std::min(lasted, scene.survey.time - progress.repeats_since.value_or(scene.survey.time));
    const bool gets_nowhere = thread.unfed >= kShortestFlood || was_stepping;
    found.doubt = gets_nowhere && !keeps_something(scene, flood) ? Doubt::much : Doubt::at_work;
    found.culprits = {lead};
  }
  // With more doubt, the other rules do as well, and the flood is then only evidence.
  return found.doubt < Doubt::at_work && found.held >= kShortestLull ? MaybeBlockage(found) : std::nullopt;
}

}  // namespace jobmedic
