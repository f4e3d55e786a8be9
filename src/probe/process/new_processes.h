#pragma once

#include <string>
#include <vector>

#include "base/fd.h"

namespace jobmedic {

// Finds new processes by listing /proc. Unlike task/*/children this works on every kernel, and its cost
// does not grow with the job's threads.
class NewProcesses {
 public:
  // Everything that exists now counts as old.
  NewProcesses();

  // Whether anything at all was forked in this pid namespace since the last search. Nearly free.
  [[nodiscard]] bool may_exist();

  struct Found {
    int pid;
    int parent_pid;
  };

  // Processes not there at the last search, oldest first.
  std::vector<Found> search();

  // Makes the next search find every process.
  void forget_all() { listed_.clear(); }

 private:
  std::vector<int> listed_;
  Fd last_pid_file_;
  std::string last_pid_;
  bool settling_ = true;
};

}  // namespace jobmedic
