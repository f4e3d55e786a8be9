#include "diagnose/stalls/lead.h"

#include "diagnose/job/recovery.h"

namespace jobmedic {
namespace {

constexpr Millis kOutputLag = 600ms;  // from a write until its line has been read

const Usage* usage_in(const Sample* sample, ProcessId id) {
  if (sample == nullptr) return nullptr;
  const auto usage = std::ranges::find(sample->processes, id, &Usage::id);
  return usage != sample->processes.end() ? &*usage : nullptr;
}

// A wrapper script and its trainer may be much the same size, so the older one leads unless it is far
// smaller.
Actor largest(const Actors& programs, const Sample* sample) {
  const auto size = [&](const Actor& actor) {
    const Usage* usage = usage_in(sample, actor.process->id);
    return usage != nullptr ? usage->memory : 0;
  };
  const Actor* chosen = &programs.front();
  for (const auto& program : programs) {
    if (size(program) > size(*chosen) * 3 / 2) chosen = &program;
  }
  return *chosen;
}

// Those that made the last step, or whose workers did. Once they are done, a later stage may have taken over.
Actors programs_at_work(const Timeline& timeline, const Actors& actors, Millis time) {
  const Actors programs = those(actors, std::mem_fn(&Actor::leads));
  const Actors wrote =
      those(actors, [](const Actor& actor) { return actor.is_main() && actor.view->made_steps; });
  Actors makers = those(wrote, std::mem_fn(&Actor::leads));
  if (makers.empty()) {
    makers = those(programs, [&](const Actor& program) {
      return std::ranges::any_of(wrote, [&](const Actor& other) {
        return other.process->role == Role::worker && other.process->parent == program.process->id;
      });
    });
  }
  if (!makers.empty() && !had_completed(timeline, time)) return makers;
  const auto last_step = last_step_time(timeline, time);
  const Actors found = those(programs, [&](const Actor& program) {
    return includes(makers, program) || (last_step && program.process->time + kOutputLag >= *last_step);
  });
  return found.empty() ? programs : found;
}

// A driver that counts the runs of a larger program has handed the work to it.
Actor follow_to_larger(Actor lead, const Actors& actors, const Sample* sample) {
  for (;;) {
    if (!lead.waits_for({WaitKind::child, WaitKind::pipe_read})) return lead;
    Actors line = those(actors, [&](const Actor& actor) {
      return actor.leads() && actor.process->parent == lead.process->id &&
             std::ranges::count(lead.wait().peers, actor.view->pid) > 0;
    });
    line.insert(line.begin(), lead);
    const Actor next = largest(line, sample);
    if (next.thread == lead.thread) return lead;
    lead = next;
  }
}

}  // namespace

std::set<ProcessId> find_step_makers(const Timeline& timeline, Millis time) {
  const auto last_step = last_step_time(timeline, time);
  if (!last_step || timeline.progress_at(time).steps < 2) return {};
  const auto after = std::ranges::upper_bound(timeline.samples, *last_step, {}, &Sample::time);
  if (after == timeline.samples.end()) return {};
  const Sample* before = timeline.sample_at(*last_step - kOutputLag);
  std::set<ProcessId> makers;
  for (const Usage& usage : after->processes) {
    const Usage* earlier = usage_in(before, usage.id);
    if (usage.written > (earlier != nullptr ? earlier->written.value_or(0) : 0)) makers.insert(usage.id);
  }
  return makers;
}

Actor choose_lead(const Timeline& timeline, const Actors& actors, Millis time) {
  // The ranks in a collective wait for one that is not, so what keeps that one is what matters.
  if (std::ranges::any_of(actors, &Actor::is_in_collective)) {
    const Actors ranks = those(
        actors, [](const Actor& actor) { return actor.is_main() && actor.process->role == Role::rank; });
    const auto absent = std::ranges::find_if_not(ranks, &Actor::is_in_collective);
    return absent != ranks.end() ? *absent : ranks.front();
  }
  const Actors programs = programs_at_work(timeline, actors, time);
  if (programs.empty()) return actors.front();
  const Sample* sample = timeline.sample_at(time);
  return follow_to_larger(largest(programs, sample), actors, sample);
}

}  // namespace jobmedic
