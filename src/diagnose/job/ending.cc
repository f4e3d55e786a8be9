#include "diagnose/job/ending.h"

#include "diagnose/job/blame.h"
#include "diagnose/stalls/withdrawal.h"

namespace jobmedic {
namespace {

Ending of_death(const Death* death) {
  return death != nullptr ? Ending{.death = *death, .dead_process = death} : Ending{};
}

// A death before the stall is its cause, and the waits are then only evidence.
Ending of_stall(const Timeline& timeline, const Deaths& deaths, Stall stall) {
  Ending ending;
  if (!stall.blockage) {
    ending = of_death(blame_standstill(timeline, deaths, stall.time, true));
  } else if (const auto& death = stall.blockage->death) {
    const auto listed = std::ranges::find_if(deaths, [&](const Death& other) {
      return other.process.id == death->process.id && other.end.time == death->end.time;
    });
    ending = listed != deaths.end() ? of_death(&*listed) : Ending{.death = death};
  }
  ending.stall = std::move(stall);
  return ending;
}

// Someone who ends a job that hangs wants to know why it hung, unless they could see that for themselves.
std::optional<Ending> of_hang_before(const Timeline& timeline, const Deaths& deaths, Millis time) {
  auto stall = stall_at(timeline, time);
  if (!stall || !stall->blockage) return std::nullopt;
  const Blockage& blockage = *stall->blockage;
  const bool in_plain_sight = blockage.root == Root::stopped || blockage.lead.waits_for({WaitKind::terminal});
  if (in_plain_sight || (blockage.doubt == Doubt::at_work && !stall->overdue)) return std::nullopt;
  Ending ending = of_stall(timeline, deaths, std::move(*stall));
  if (timeline.root_end() != nullptr) ending.stall_ended_at = time;
  return ending;
}

// A job that handles the signal exits 0 whether it had hung or not, unless that signal is what it waited for.
std::optional<Ending> of_hang_ended_cleanly(const Timeline& timeline, const Deaths& deaths) {
  const auto told = timeline.survey ? told_to_end(timeline, timeline.survey->time) : std::nullopt;
  const auto stall = told ? stall_at(timeline) : std::nullopt;
  if (!told || !stall || !stall->blockage) return std::nullopt;
  const Blockage& blockage = *stall->blockage;
  const bool for_the_signal =
      blockage.hope && blockage.hope->kind == Hope::Kind::signal && blockage.hope->doubt >= Doubt::much;
  if (for_the_signal || (blockage.doubt >= Doubt::much && !stall->overdue)) return std::nullopt;
  return of_hang_before(timeline, deaths, *told);
}

Ending of_failure(const Timeline& timeline, const Deaths& deaths) {
  const Death* culprit = blame_failure(timeline, deaths);
  const SignalReceived* received = ending_signal(timeline);
  // Under nohup a hang-up usually does nothing, though torchrun catches it and ends all the same.
  const bool own_reason = culprit != nullptr && (culprit->is_violent() || culprit->raised_own_error());
  if (received != nullptr && !(received->ignored && own_reason)) {
    if (auto hang = of_hang_before(timeline, deaths, received->time)) return std::move(*hang);
    Ending ending = of_death(blame_standstill(timeline, deaths, received->time));
    ending.signal = received;
    return ending;
  }
  if (culprit != nullptr && culprit->manner() == Manner::signal) {
    if (auto hang = of_hang_before(timeline, deaths, culprit->end.time)) return std::move(*hang);
  }
  Ending ending = of_death(culprit);
  ending.failed = true;
  return ending;
}

}  // namespace

Ending find_ending(const Timeline& timeline, const Deaths& deaths, RunState state) {
  const ProcessEnded* end = timeline.root_end();
  const Millis now = timeline.stall_kill ? timeline.stall_kill->time - 1ms : Millis::max();
  if (auto stall = end == nullptr || timeline.stall_kill ? stall_at(timeline, now) : std::nullopt)
    return of_stall(timeline, deaths, std::move(*stall));
  if (state == RunState::cut_off) {
    Ending ending = of_death(blame_standstill(timeline, deaths, timeline.latest_time() + kReportingLag));
    ending.signal = ending_signal(timeline);
    return ending;
  }
  if (end == nullptr || (!end->exit_code && !end->signal)) return {};
  if (has_failed(timeline) && !ended_itself(timeline)) return of_failure(timeline, deaths);
  if (const Death* hidden = blame_hidden_failure(timeline, deaths)) return of_death(hidden);
  return of_hang_ended_cleanly(timeline, deaths).value_or(Ending{});
}

Death whole_job(const Timeline& timeline, Millis time) {
  const Process* root = timeline.find(kRootProcess);
  if (root == nullptr) return {.end = {.time = time, .last_seen = time}};
  const bool own_end = root->end && !timeline.stall_kill;
  return {.process = root->seen, .end = own_end ? *root->end : ProcessEnded{.time = time, .last_seen = time}};
}

}  // namespace jobmedic
