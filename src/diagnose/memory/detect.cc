#include "diagnose/deaths/examine.h"
#include "diagnose/detectors.h"

namespace jobmedic {
namespace {

// A forecast has proved wrong when the job outlives it by this much.
constexpr double kSlackFactor = 1.5;
constexpr Millis kSlack = 1s;

}  // namespace

// The kernel killed the whole container, so the record only stops.
void detect_loss_to_memory(const Job& job, Findings& found) {
  const Timeline& timeline = job.timeline;
  if (job.state != RunState::cut_off || timeline.samples.empty()) return;
  const Sample& last = timeline.samples.back();
  const Process* largest = last.processes.empty() ? nullptr : timeline.find(last.processes.front().id);
  if (largest == nullptr || !was_memory_short(timeline, largest->seen.cgroup, last.time + 1ms)) return;
  const Death death{.process = largest->seen, .end = {.time = last.time + 1ms, .last_seen = last.time}};
  found.push_back(fatal_finding(job, death, cause::kOom,
                                measure_shortage(timeline, death, MemoryShortage::Sign::lost),
                                Certainty::likely));
  found.back().standing = Standing::inferred;
}

void detect_memory_running_out(const Job& job, Findings& found) {
  const auto& forecast = job.timeline.forecast;
  if (!forecast) return;
  const double share =
      static_cast<double>(forecast->headroom) / static_cast<double>(std::max<Bytes>(forecast->growth, 1));
  const auto left = std::chrono::duration_cast<Millis>(forecast->period * share);
  const bool levelled_off = job.timeline.latest_time() > forecast->time + left * kSlackFactor + kSlack;
  auto leak = find_leak(job.timeline, forecast->time - forecast->period, forecast->time);
  if (auto copying = find_copying(job.timeline, forecast->time, forecast->limit - forecast->headroom);
      copying && (!leak || leak->kind != Leak::Kind::held))
    leak = std::move(copying);
  found.push_back({.job = &job,
                   .cause = cause::kOom,
                   .facts = MemoryRunningOut{&*forecast, left, std::move(leak)},
                   .time = forecast->time,
                   .told = levelled_off ? Told::beside_its_cause : Told::always});
}

}  // namespace jobmedic
