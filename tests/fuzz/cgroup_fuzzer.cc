// The readers of cgroups and of the host's memory. The input is a tree's files, with form feeds between them.

#include "../unit/scratch_folder.h"
#include "invariants.h"
#include "probe/host/cgroups.h"
#include "probe/host/host.h"
#include "record/headroom.h"

namespace jobmedic {
namespace {

// Files of versions 1 and 2 that say the same get the same piece. Piece 0 is /proc/PID/cgroup.
constexpr std::array<std::pair<const char*, std::size_t>, 16> kFiles{{{"/cg/job/memory.max", 1},
                                                                      {"/cg/job/memory.limit_in_bytes", 1},
                                                                      {"/cg/job/pids.max", 1},
                                                                      {"/cg/job/memory.current", 2},
                                                                      {"/cg/job/memory.usage_in_bytes", 2},
                                                                      {"/cg/job/pids.current", 2},
                                                                      {"/cg/job/memory.swap.max", 3},
                                                                      {"/cg/job/memory.failcnt", 3},
                                                                      {"/cg/pids.max", 3},
                                                                      {"/cg/job/memory.swap.current", 4},
                                                                      {"/cg/job/memory.memsw.failcnt", 4},
                                                                      {"/cg/pids.current", 4},
                                                                      {"/cg/job/memory.stat", 5},
                                                                      {"/cg/job/memory.events", 5},
                                                                      {"/cg/job/memory.oom_control", 5},
                                                                      {"/proc/meminfo", 6}}};

constexpr std::array kMounts{"1 0 0:1 / /cg rw - cgroup2 cgroup2 rw\n",
                             "1 0 0:1 / /cg rw - cgroup cgroup rw,memory,pids\n",
                             "1 0 0:1 /job /cg/job rw - cgroup cgroup rw,memory,pids\n"};

}  // namespace

void fuzz(std::string_view input) {
  static const ScratchFolder kRoot({{"/cg/job/tasks", ""}, {"/proc/self/mountinfo", ""}});
  auto pieces = split(input, '\f');
  pieces.resize(7);
  if (contains(pieces[0], "..")) return;  // it would lead out of the tree
  for (const auto& [name, piece] : kFiles) std::ofstream(kRoot.path() + name) << pieces[piece];

  for (const char* mounts : kMounts) {
    std::ofstream(kRoot.path() + "/proc/self/mountinfo") << mounts;
    const Cgroups cgroups(kRoot.path());
    Sample sample{.memory = cgroups.read_memory({cgroups.memory_group(pieces[0])})};
    if (const auto host = read_host_memory(kRoot.path())) sample.memory.push_back(*host);
    for (const auto& pool : sample.memory)
      require(pool.used >= 0 && pool.cache >= 0 && headroom(sample, pool).value_or(0) >= 0, input);
    if (const auto tasks = cgroups.read_tasks(pieces[0]))
      require(tasks->limit >= 0 && tasks->used >= 0, input);
  }
}

}  // namespace jobmedic
