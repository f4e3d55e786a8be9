#include "supervise/recorder/phase_watch.h"

#include <utility>

namespace jobmedic {
namespace {

// TensorFlow tells of its shuffle buffer every ten seconds.
constexpr Millis kLongestCounterPause = 30s;

}  // namespace

const ProcessSeen* leading_program(const Timeline& timeline, const Sample& sample) {
  for (const Usage& usage : sample.processes) {
    const Process* process = timeline.find(usage.id);
    if (process != nullptr && !process->end && is_one_of(process->seen.role, {Role::main, Role::rank}))
      return &process->seen;
  }
  return nullptr;
}

void PhaseWatch::note_stack(const Timeline& timeline, const Sample& sample, const Pythons& pythons) {
  const ProcessSeen* leader = leading_program(timeline, sample);
  if (leader == nullptr || pythons.activity(leader->id).phase().time != sample.time) return;
  stack_ = pythons.activity(leader->id).phase();
  has_new_stack_ = true;
}

PhaseBegan PhaseWatch::choose(Millis now, bool stepped) const {
  if (has_new_stack_ && stack_.phase) return {now, stack_.phase, stack_.frame};
  const auto& step = progress_.step;
  const auto& training = progress_.training;
  const bool at_its_end = step && step->total && step->value >= *step->total;
  const bool has_trained_out = training && training->left == 0;
  if (step && step->phase && stepped) {
    const bool is_over = step->phase == Phase::training ? has_trained_out : at_its_end;
    // The counter was perhaps printed just before the stack moved on.
    if (!is_over && (!stack_.phase || !current_.frame || stack_.time < stepped_at_))
      return {now, step->phase};
  }
  // Most lines of a training loop or a server have no rule.
  if (current_.phase == Phase::serving || (current_.phase == Phase::training && !has_trained_out))
    return current_;
  const bool has_ended =
      current_.frame ? has_new_stack_ : at_its_end || now - stepped_at_ > kLongestCounterPause;
  return has_ended ? PhaseBegan{now} : current_;
}

void PhaseWatch::update(Millis now, Events& events) {
  const Count steps = progress_.steps;
  for (const Event& event : events) {
    if (const auto* progress = std::get_if<Progress>(&event)) progress_ = *progress;
  }
  const bool stepped = progress_.steps != steps;
  PhaseBegan chosen = choose(now, stepped);
  if (stepped) stepped_at_ = now;
  has_new_stack_ = false;
  if (chosen.phase == current_.phase) return;
  current_ = chosen;
  events.emplace_back(std::move(chosen));
}

}  // namespace jobmedic
