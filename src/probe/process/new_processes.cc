#include "probe/process/new_processes.h"

#include <fcntl.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "probe/process/proc_files.h"

namespace jobmedic {
namespace {

std::vector<int> list_pids() {
  std::vector<int> pids;
  for (const auto& name : list_folder("/proc").value_or(Words{})) {
    if (const auto pid = parse_int(name)) pids.push_back(static_cast<int>(*pid));
  }
  std::ranges::sort(pids);
  return pids;
}

}  // namespace

NewProcesses::NewProcesses()
    : listed_(list_pids()), last_pid_file_(open_file("/proc/sys/kernel/ns_last_pid", O_RDONLY)) {}

bool NewProcesses::may_exist() {
  const auto last_pid = read_from_start(last_pid_file_);
  if (!last_pid) return true;
  // A pid is handed out just before its process shows in /proc, so a change calls for one search more.
  const bool changed = std::exchange(last_pid_, *last_pid) != *last_pid;
  return std::exchange(settling_, changed) || changed;
}

std::vector<NewProcesses::Found> NewProcesses::search() {
  auto pids = list_pids();
  std::vector<int> fresh;
  std::ranges::set_difference(pids, listed_, std::back_inserter(fresh));
  listed_ = std::move(pids);

  // Pids wrap around, so only the start time puts parents before their children.
  std::vector<std::pair<Count, Found>> by_age;
  for (const int pid : fresh) {
    const auto stat = parse_stat(read_file("/proc/" + std::to_string(pid) + "/stat").value_or(""));
    if (stat) by_age.push_back({stat->start_ticks, {.pid = pid, .parent_pid = stat->parent_pid}});
  }
  std::ranges::stable_sort(by_age, {}, [](const auto& entry) { return entry.first; });
  std::vector<Found> found;
  found.reserve(by_age.size());
  for (const auto& [start, process] : by_age) found.push_back(process);
  return found;
}

}  // namespace jobmedic
