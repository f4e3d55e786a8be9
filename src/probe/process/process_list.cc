#include "probe/process/process_list.h"

#include <fmt/core.h>
#include <sys/wait.h>

#include "base/fd.h"
#include "probe/process/process_handle.h"

namespace jobmedic {

std::optional<ProcStat> stat_of(int pid) {
  return parse_stat(read_file(fmt::format("/proc/{}/stat", pid), 4 * kKiB).value_or(""));
}

std::multimap<int, std::pair<int, ProcStat>> processes_by_parent() {
  std::multimap<int, std::pair<int, ProcStat>> processes;
  for (const auto& name : proc_is_ours() ? list_folder("/proc").value_or(Words{}) : Words{}) {
    const int pid = static_cast<int>(parse_int(name).value_or(0));
    if (auto stat = pid > 0 ? stat_of(pid) : std::nullopt)
      processes.emplace(stat->parent_pid, std::pair(pid, *stat));
  }
  return processes;
}

bool has_children() {
  siginfo_t any{};
  return ::waitid(P_ALL, 0, &any, WEXITED | WNOHANG | WNOWAIT) == 0;
}

}  // namespace jobmedic
