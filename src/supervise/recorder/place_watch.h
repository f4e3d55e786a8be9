#pragma once

#include "probe/threads/pythons.h"
#include "record/timeline.h"
#include "supervise/recorder/pace.h"

namespace jobmedic {

// Reads where each large process is, so that one that is killed has a last known line and sample.
class PlaceWatch {
 public:
  // For a sample that is not in the timeline yet.
  void update(const Timeline& timeline, Pythons& pythons, Sample& sample);

 private:
  CpuBudget budget_{2000, 60ms};
  CpuBudget rising_budget_{400, 200ms};
};

}  // namespace jobmedic
