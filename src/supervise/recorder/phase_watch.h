#pragma once

#include "probe/threads/pythons.h"
#include "record/timeline.h"

namespace jobmedic {

// The largest program of the job that is still running, as of the sample. Null if there is none.
const ProcessSeen* leading_program(const Timeline& timeline, const Sample& sample);

// Follows the job from phase to phase, by the stack of its leading program and by its counters.
class PhaseWatch {
 public:
  // For each sample, once its stacks have been read.
  void note_stack(const Timeline& timeline, const Sample& sample, const Pythons& pythons);

  [[nodiscard]] std::optional<Phase> on_stack() const { return stack_.phase; }

  // Adds a change of phase, going by that stack and the progress among `events`.
  void update(Millis now, Events& events);

 private:
  [[nodiscard]] PhaseBegan choose(Millis now, bool stepped) const;

  PhaseBegan stack_;
  PhaseBegan current_;
  Progress progress_;
  Millis stepped_at_{};
  bool has_new_stack_ = false;
};

}  // namespace jobmedic
