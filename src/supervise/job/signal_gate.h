#pragma once

#include <csignal>
#include <optional>

#include "base/fd.h"

namespace jobmedic {

struct CaughtSignal {
  int number;
  int sender_pid;    // 0 if it is not known, or in another pid namespace
  bool from_kernel;  // which for Ctrl-C and its kin means the terminal
};

// Blocks every signal and delivers them through a descriptor. Dispositions stay as they are, so that the job
// inherits what was ignored, as under nohup. After fork, each process reads its own signals.
class SignalGate {
 public:
  // Throws Error.
  SignalGate();

  [[nodiscard]] int descriptor() const { return queue_.get(); }
  [[nodiscard]] std::optional<CaughtSignal> next() const;

  // Puts back what jobmedic was started with. Safe between fork and exec.
  void restore() const;

 private:
  Fd queue_;
  sigset_t original_mask_{};
  bool children_were_ignored_ = false;
};

bool is_ignored(int signal);

// Ctrl-C, a scheduler's TERM and their kin, unless we were started with the signal ignored.
bool asks_to_end(int signal);

// Lets a signal that is pending for this process take its default effect, then blocks it again.
void let_through(int signal);

}  // namespace jobmedic
