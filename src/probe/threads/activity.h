#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>

#include "base/units.h"
#include "record/events.h"

namespace jobmedic {

// What a series of samples of one process's leading Python stack shows it to be doing.
class Activity {
 public:
  void note(std::span<const Frame> stack, Millis now);

  [[nodiscard]] bool has_trained() const { return has_trained_; }

  // When it last entered or left a backward pass or an optimiser's step. To stay inside one is no progress.
  [[nodiscard]] std::optional<Millis> trained_at() const { return trained_at_; }

  // Since when every sample has found the main thread waiting for other threads.
  [[nodiscard]] std::optional<Millis> delegated_at() const { return delegated_at_; }

  // As of the latest sample. Its time is 0 before the first.
  [[nodiscard]] const PhaseBegan& phase() const { return phase_; }

 private:
  void note_phase(std::span<const Frame> stack, Millis now);

  struct Position {
    std::size_t path = 0;  // a hash of the calls that lead into training; 0 outside it
    Millis time{};
  };

  std::map<std::string, Position>
      positions_;  // by a thread's first function, as samples move between threads
  std::optional<Millis> trained_at_;
  std::optional<Millis> delegated_at_;
  bool has_trained_ = false;
  PhaseBegan phase_;
  Words trainers_;  // the job's functions that a backward pass was seen under
};

}  // namespace jobmedic
