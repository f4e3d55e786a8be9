#pragma once

#include <map>
#include <set>
#include <string>

#include "probe/host/cgroups.h"
#include "probe/host/volumes.h"
#include "record/events.h"

namespace jobmedic {

// The limits around a job: memory pools, volumes, tasks and pressure.
class Surroundings {
 public:
  // `previous` gives the counters to compare with; null means now.
  explicit Surroundings(const Sample* previous);

  [[nodiscard]] const Cgroups& cgroups() const { return cgroups_; }
  [[nodiscard]] Volumes& volumes() { return volumes_; }

  // Fills in the host's part of a sample, and adds an event for each OOM counter that has risen.
  void measure(const std::set<std::string>& memory_groups, std::string_view proc_cgroup, Sample& sample,
               Events& events);

 private:
  [[nodiscard]] std::vector<MemoryPool> read_pools(const std::set<std::string>& memory_groups) const;
  void remember_counters(const std::vector<MemoryPool>& pools);

  Cgroups cgroups_;
  Volumes volumes_;
  std::map<std::string, Count> oom_kills_;
};

// The memory pools that bind the calling process, and so a job that it starts.
Sample own_surroundings();

}  // namespace jobmedic
