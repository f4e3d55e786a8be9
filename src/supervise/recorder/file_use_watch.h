#pragma once

#include <map>

#include "record/timeline.h"
#include "supervise/recorder/pace.h"

namespace jobmedic {

// Notes the files that a failure will not name: one whose offset forked workers share, and one that is
// mapped for writing.
class FileUseWatch {
 public:
  // For each sample.
  void update(const Timeline& timeline, Millis now, Events& events);

  // For each tick, as soon as its new processes are in `events`: workers may fail in their first moment, and
  // the program be gone in the next.
  void look_at_news(const Timeline& timeline, bool at_error, Millis now, Events& events);

 private:
  void look_for_shared(const Timeline& timeline, bool at_error, Millis now, Events& events);
  void look_for_mapped(const Timeline& timeline, Events& events);

  std::map<std::string, Count> offsets_;  // by path
  std::map<ProcessId, Bytes> mapped_;     // the address space at the last look
  CpuBudget budget_{4000, 20ms};
  CpuBudget mapping_budget_{4000, 60ms};
  Millis sampled_at_ = -1h;
};

}  // namespace jobmedic
