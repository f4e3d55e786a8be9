#pragma once

#include <optional>
#include <string>

#include "base/fd.h"
#include "probe/process/proc_files.h"

namespace jobmedic {

// One process, read through descriptors that stay bound to it even if its pid is reused.
// It never opens smaps, since that stalls a large process.
class ProcessHandle {
 public:
  // Empty if the process is gone.
  static std::optional<ProcessHandle> open(int pid);

  [[nodiscard]] int pid() const { return pid_; }

  // Becomes readable when the process ends; -1 before Linux 5.3.
  [[nodiscard]] int end_descriptor() const { return pidfd_.get(); }

  // Empty once the process has been reaped.
  [[nodiscard]] std::optional<ProcStat> stat() const;

  // The status of a process that its parent has reaped. Needs Linux 6.15.
  [[nodiscard]] std::optional<int> wait_status_after_reaping() const;

  // The cheapest reading there is, for noticing that memory moves.
  [[nodiscard]] std::optional<Bytes> resident() const;

  [[nodiscard]] std::optional<Usage> usage(const ProcStat& stat) const;
  [[nodiscard]] std::optional<std::string> read(const char* file) const;

  void send_signal(int signal) const;

 private:
  [[nodiscard]] std::optional<Count> count_descriptors() const;

  int pid_ = 0;
  std::string folder_;
  Fd pidfd_;
  Fd stat_;
  Fd statm_;
  Fd status_;
};

// Whether /proc shows the pids that our system calls use. It may belong to another pid namespace.
bool proc_is_ours();

}  // namespace jobmedic
