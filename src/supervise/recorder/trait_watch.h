#pragma once

#include "probe/process/traits.h"
#include "record/timeline.h"
#include "supervise/recorder/pace.h"
#include "supervise/recorder/script_watch.h"

namespace jobmedic {

// Decides when to look for a job's traits, which costs next to nothing once the job has settled.
class TraitWatch {
 public:
  void update(const Timeline& timeline, Millis now, Events& events);

 private:
  void look_at_software(const Timeline& timeline, const Usage& largest, Events& events);
  void look_at_descriptors(const Timeline& timeline, const Sample& sample, Events& events);

  DescriptorWatch descriptors_;
  ScriptWatch scripts_;
  Usage mapped_;  // the process whose mappings were last read, as it was then
  CpuBudget budget_{1000, 50ms};
};

}  // namespace jobmedic
