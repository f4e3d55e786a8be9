#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "probe/threads/sockets.h"
#include "record/threads.h"
#include "stacks/memory.h"

namespace jobmedic {

// One process of a job.
struct Subject {
  ProcessId id = 0;
  int pid = 0;
};

// Where a descriptor leads: a path, "pipe:[7]" and so on. Empty if that cannot be read.
std::string descriptor_target(int pid, int descriptor);
bool is_open_for(int pid, int descriptor, bool writing);
bool is_terminal(std::string_view target);

// The files that these processes have open for writing.
std::set<std::string> files_being_written(const std::vector<Subject>& job);

// What lies beyond a job.
struct Outside {
  int caller = 0;     // started it, and may have kept the other end of what it was given
  Words inherited{};  // where the descriptors lead that it was given, if that is known
};

// Which of a job's processes hold which pipes, sockets and shared memory, at one moment.
// Each table is read when it is first needed.
class Holdings {
 public:
  Holdings(const std::vector<Subject>& job, const Outside& outside);

  // Each adds to those who could end `wait`.
  void add_holders(const std::string& target, bool writers, Wait& wait);
  void add_sharers(const Mapping& mapping, Wait& wait);
  void add_children(int pid, Wait& wait);
  void add_process(int pid, Wait& wait) const;

  std::optional<Socket> socket(int pid, Count inode);
  const Mappings& shared_mappings(int pid);

 private:
  struct Holder {
    int pid;
    int descriptor;
  };

  Words inherited_;
  std::vector<int> pids_;  // the caller last
  std::optional<std::multimap<std::string, Holder>> holders_;
  std::optional<std::vector<Socket>> tcp_sockets_;
  std::map<int, Mappings> mappings_;
  std::map<int, int> parents_;
  bool blind_ = false;  // some process's descriptors could not be read
};

}  // namespace jobmedic
