#include "remedy/offspring.h"

#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <map>
#include <thread>

#include "base/clock.h"
#include "base/fd.h"
#include "probe/host/surroundings.h"
#include "probe/process/process_handle.h"
#include "probe/process/process_list.h"
#include "record/headroom.h"

namespace jobmedic {
namespace {

// Giving back hundreds of GiB, or a GPU, takes a while.
constexpr Millis kLongestDeath = 60s;
constexpr Millis kLongestDrain = 10s;

}  // namespace

Offspring::Offspring() {
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  for (const int pid : list()) disregard(pid);
}

void Offspring::disregard(int pid) {
  if (const auto stat = stat_of(pid)) strangers_.emplace(pid, stat->start_ticks);
}

std::vector<int> Offspring::list() {
  if (!has_children()) return {};
  const auto processes = processes_by_parent();
  std::vector<int> found{::getpid()};
  std::vector<int> alive;
  for (std::size_t i = 0; i < found.size() && i <= processes.size(); ++i) {
    const auto [first, last] = processes.equal_range(found[i]);
    for (auto entry = first; entry != last; ++entry) {
      const auto& [pid, stat] = entry->second;
      // A notification that is under way is let finish.
      if (strangers_.contains({pid, stat.start_ticks}) || stat.name == "jm-notify") continue;
      found.push_back(pid);
      if (!stat.is_dead()) alive.push_back(pid);
    }
  }
  return alive;
}

int Offspring::end_all(Millis grace) {
  std::set<int> told;
  for (const Stopwatch waited;;
       std::this_thread::sleep_for(std::clamp<Millis>(waited.elapsed() / 4, 2ms, 100ms))) {
    const auto alive = list();
    while (::waitpid(-1, nullptr, WNOHANG) > 0) {
    }
    if (alive.empty()) return 0;
    if (waited.elapsed() > grace + kLongestDeath) return alive.front();
    for (const int pid : alive) {
      if (waited.elapsed() >= grace) {
        ::kill(pid, SIGKILL);
      } else if (told.insert(pid).second) {
        ::kill(pid, SIGTERM);
        ::kill(pid, SIGCONT);
      }
    }
  }
}

bool Offspring::has_job_processes() {
  return std::ranges::any_of(list(), [](int pid) {
    return !stat_of(pid).value_or(ProcStat{.name = "jm-"}).name.starts_with("jm-");
  });
}

void remove_shared_memory_of(const std::set<int>& pids, Millis since_epoch) {
  const std::string folder(kSharedMemoryMount);
  for (const auto& name : list_folder(folder).value_or(Words{})) {
    const auto parts = split(name, '_');
    if (parts.size() < 3 || !is_one_of<std::string_view>(parts[0], {"torch", "paddle"})) continue;
    const auto pid = static_cast<int>(parse_int(parts[1]).value_or(0));
    const std::string path = fmt::format("{}/{}", folder, name);
    struct stat file{};
    // Containers that share /dev/shm have the same pids, so the file must also be ours and new.
    if (pids.contains(pid) && !stat_of(pid) && ::lstat(path.c_str(), &file) == 0 &&
        file.st_uid == ::geteuid() && file.st_ctime >= since_epoch / 1s)
      ::unlink(path.c_str());
  }
}

void wait_for_memory_to_drain() {
  constexpr Bytes kNoise = 16 * kMiB;
  std::optional<Bytes> before;
  for (const Stopwatch waited; waited.elapsed() < kLongestDrain; std::this_thread::sleep_for(50ms)) {
    const Sample now = own_surroundings();
    const MemoryPool* pool = tightest_pool(now);
    if (pool == nullptr || (before && pool->used > *before - kNoise)) return;
    before = pool->used;
  }
}

}  // namespace jobmedic
