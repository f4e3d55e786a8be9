#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "record/events.h"

namespace jobmedic {

// Follows the counters in a job's output: "step 40", "iter: 7/200", "[3/10]", "12it [".
// A line is progress only if one of its counters has moved, so a heartbeat that repeats a step is not.
class StepCounter {
 public:
  // Returns whether the line shows progress.
  bool read(std::string_view line, std::optional<int> rank);

  // The counter that moved last; of several on a line, the one that moves most often.
  [[nodiscard]] const std::optional<Step>& latest() const { return latest_; }

 private:
  struct Counter {
    Count value = -1;
    Count moves = 0;
    bool restarted = false;
  };

  std::map<std::string, Counter> counters_;
  std::optional<Step> latest_;
};

}  // namespace jobmedic
