#include "diagnose/job/recovery.h"

#include <algorithm>

#include "record/command_line.h"

namespace jobmedic {
namespace {

constexpr Count kSeveralSteps = 3;

// What shows that a job without steps went on. After a failure it takes more.
constexpr Millis kLeastTime = 1s;
constexpr Count kLeastLines = 5;
constexpr Millis kLeastTimeBeforeFailure = 2min;
constexpr Millis kLeastCpuBeforeFailure = 1min;

// Counting separate moments, not steps, keeps one flush of an old buffer from passing for progress.
Count moments_between(const Timeline& timeline, Millis from, Millis to, Count Progress::* total) {
  Count moments = 0;
  Count previous = 0;
  for (const auto& progress : timeline.progress) {
    if (progress.time > from + kSameMoment && progress.time <= to && progress.*total > previous) ++moments;
    previous = progress.*total;
  }
  return moments;
}

bool later_program_succeeded(const Timeline& timeline, Millis time) {
  return std::ranges::any_of(timeline.processes, [&](const auto& entry) {
    const Process& process = entry.second;
    const bool succeeded = process.end && !process.end->signal && process.end->exit_code.value_or(0) == 0;
    return succeeded && process.seen.time >= time && is_python(process.seen.command);
  });
}

}  // namespace

Count steps_between(const Timeline& timeline, Millis from, Millis to) {
  return timeline.progress_at(to).steps - timeline.progress_at(from).steps;
}

Millis cpu_between(const Timeline& timeline, Millis from, Millis to) {
  const auto used_by = [&](Millis time) {
    const Sample* sample = timeline.sample_at(time);
    return sample != nullptr ? sample->job_cpu : 0ms;
  };
  return used_by(to) - used_by(from);
}

std::optional<Millis> last_step_time(const Timeline& timeline, Millis time) {
  const Count steps = timeline.progress_at(time).steps;
  if (steps == 0) return std::nullopt;
  return std::ranges::find(timeline.progress, steps, &Progress::steps)->time;
}

bool had_completed(const Timeline& timeline, Millis time) {
  const auto step = timeline.progress_at(time).step;
  return step && step->total && step->value + 1 >= *step->total;  // some count from 0
}

bool steps_followed(const Timeline& timeline, Millis time, Millis until) {
  const Count moments = moments_between(timeline, time, until, &Progress::steps);
  if (has_failed(timeline)) return moments >= kSeveralSteps;
  const bool several = steps_between(timeline, time, until) >= kSeveralSteps;
  return moments >= 2 || (several && (moments > 0 || had_completed(timeline, until)));
}

bool has_recovered(const Timeline& timeline, const Death& death) {
  if (death.is_root()) return false;
  const Millis time = std::max(death.end.time, death.notice != nullptr ? death.notice->time : 0ms);
  if (steps_followed(timeline, time)) return true;
  const Millis afterwards = timeline.latest_time() - time;
  if (has_failed(timeline))
    return afterwards > kLeastTimeBeforeFailure &&
           cpu_between(timeline, time, Millis::max()) > kLeastCpuBeforeFailure;
  if (steps_between(timeline, death.process.time, time) > 1) return false;

  const Millis own_cpu = death.end.last_usage ? death.end.last_usage->cpu : 0ms;
  if (cpu_between(timeline, time, Millis::max()) >= std::max(own_cpu, kLeastTime)) return true;
  if (afterwards >= kLeastTime &&
      moments_between(timeline, time, Millis::max(), &Progress::lines) >= kLeastLines)
    return true;
  return !death.oom && later_program_succeeded(timeline, time);
}

}  // namespace jobmedic
