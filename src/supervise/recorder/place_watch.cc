#include "supervise/recorder/place_watch.h"

#include "base/clock.h"
#include "record/headroom.h"

namespace jobmedic {
namespace {

constexpr Millis kSetUpTime = 30ms;  // no Python has a stack sooner
constexpr Bytes kSamplesToFill = 32;

// At this rate the room would be gone in a few more samples.
bool is_rising(const Timeline& timeline, const Sample& sample, const Usage& usage) {
  const MemoryPool* pool = tightest_pool(sample);
  if (timeline.samples.empty() || pool == nullptr) return false;
  const auto& earlier = timeline.samples.back().processes;
  const auto before = std::ranges::find(earlier, usage.id, &Usage::id);
  return before != earlier.end() &&
         usage.memory - before->memory > headroom(sample, *pool).value_or(0) / kSamplesToFill;
}

}  // namespace

// The largest processes come first, and they are the ones that get killed.
void PlaceWatch::update(const Timeline& timeline, Pythons& pythons, Sample& sample) {
  const MemoryPool* pool = tightest_pool(sample);
  const bool is_short = pool != nullptr && headroom(sample, *pool) < pool->limit.value_or(0) / kSamplesToFill;
  for (const auto& usage : sample.processes) {
    const Process* process = timeline.find(usage.id);
    if (process == nullptr || sample.time - process->seen.time < kSetUpTime ||
        is_one_of(process->seen.role, {Role::shell, Role::helper}))
      continue;
    const bool is_largest = &usage == sample.processes.data();
    const bool is_in_danger = rising_budget_.allows(sample.time) &&
                              ((is_short && is_largest) || is_rising(timeline, sample, usage));
    if (!is_in_danger && !budget_.allows(sample.time)) continue;
    const auto started = thread_cpu_time();
    const Stack* stack = pythons.sample({usage.id, process->seen.pid}, sample.time, is_in_danger);
    if (stack != nullptr && is_largest) sample.place_of_largest = *deciding_frame(*stack);
    (is_in_danger ? rising_budget_ : budget_).spend(sample.time, thread_cpu_time() - started);
  }
}

}  // namespace jobmedic
