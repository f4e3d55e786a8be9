#pragma once

#include <deque>

#include "logs/line_splitter.h"
#include "logs/log_scanner.h"
#include "record/timeline.h"

namespace jobmedic {

// What a probe prints: how far it has trained, and why it failed.
class ProbeOutput {
 public:
  ProbeOutput();

  void feed(std::string_view bytes, Millis now);

  // Steps that are training's for certain, going by a loss or a counter's name. Loading has its bars too.
  [[nodiscard]] Count training_steps() const;
  [[nodiscard]] Count any_steps() const { return progress_.steps; }

  [[nodiscard]] bool ran_out_of_memory() const { return out_of_memory_; }
  [[nodiscard]] Words last_lines() const { return {last_lines_.begin(), last_lines_.end()}; }

 private:
  void take(const Line& line, Millis now, Events& events);

  SignatureMatcher matcher_;
  SecretMask mask_;
  LogScanner scanner_;
  LineSplitter splitter_;
  Progress progress_;
  Count lines_ = 0;
  Count losses_ = 0;
  Count named_steps_ = 0;
  bool out_of_memory_ = false;
  std::deque<std::string> last_lines_;
};

}  // namespace jobmedic
