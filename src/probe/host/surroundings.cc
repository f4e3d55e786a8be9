#include "probe/host/surroundings.h"

#include <algorithm>
#include <iterator>

#include "base/fd.h"
#include "probe/host/host.h"

namespace jobmedic {

Surroundings::Surroundings(const Sample* previous) {
  const auto own_group = cgroups_.memory_group(read_file("/proc/self/cgroup").value_or(""));
  remember_counters(previous != nullptr ? previous->memory : read_pools({own_group}));
}

std::vector<MemoryPool> Surroundings::read_pools(const std::set<std::string>& memory_groups) const {
  auto pools = cgroups_.read_memory(memory_groups);
  if (auto host = read_host_memory()) pools.push_back(std::move(*host));
  return pools;
}

void Surroundings::remember_counters(const std::vector<MemoryPool>& pools) {
  oom_kills_.clear();
  for (const auto& pool : pools) {
    if (pool.oom_kills) oom_kills_[pool.name] = *pool.oom_kills;
  }
}

void Surroundings::measure(const std::set<std::string>& memory_groups, std::string_view proc_cgroup,
                           Sample& sample, Events& events) {
  std::ranges::move(read_pools(memory_groups), std::back_inserter(sample.memory));
  sample.tasks = cgroups_.read_tasks(proc_cgroup);
  sample.pressure = read_pressure();
  VolumeReadings readings = volumes_.read();
  sample.volumes = std::move(readings.volumes);
  for (auto& failure : readings.failures) {
    failure.time = sample.time;
    events.emplace_back(std::move(failure));
  }
  for (const auto& pool : sample.memory) {
    const auto before = oom_kills_.find(pool.name);
    const Count rise = before != oom_kills_.end() ? pool.oom_kills.value_or(0) - before->second : 0;
    if (rise > 0) events.emplace_back(OomKills{.time = sample.time, .pool = pool.name, .count = rise});
  }
  remember_counters(sample.memory);
}

Sample own_surroundings() {
  static const Cgroups kCgroups;
  Sample sample{
      .memory = kCgroups.read_memory({kCgroups.memory_group(read_file("/proc/self/cgroup").value_or(""))})};
  if (auto host = read_host_memory()) sample.memory.push_back(std::move(*host));
  return sample;
}

}  // namespace jobmedic
