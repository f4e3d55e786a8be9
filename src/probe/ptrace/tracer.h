#pragma once

#include <csignal>
#include <functional>
#include <map>
#include <optional>
#include <set>

#include "probe/ptrace/timed_reader.h"
#include "record/events.h"
#include "stacks/raw_stacks.h"

namespace jobmedic {

// A crash with its Python stacks, and the material for the native ones.
struct Snapshot {
  Crash crash;
  RawProcess raw;
  int parent_pid = 0;
  Words command;
  bool whole = false;  // all was read in time
};

// Follows a whole tree with ptrace, only to see its fatal signals. Every call must come from one thread.
// That thread reads nothing of the job itself, so each stop ends on time.
// It sets no option that outlives it: if it is killed, the job goes on untraced.
class Tracer {
 public:
  // Returns 0, or why not.
  static int seize(int pid);

  enum class Change : std::uint8_t { none, stopped, continued };

  // Resumes a thread from a ptrace stop. `status` is as wait() gives it. A snapshot is made once the signal
  // is sure to be fatal: at once without a handler, otherwise when the handler re-raises it or exits.
  Change on_stop(int tid, int status, const std::function<void(Snapshot)>& on_crash);

  void on_end(int tid);

 private:
  // A signal that a handler is dealing with, or has dealt with.
  struct Fault {
    siginfo_t signal{};
    Registers registers;
    int pid = 0;
  };

  std::optional<Snapshot> on_fault(int tid);
  std::optional<Snapshot> on_exit(int tid);
  std::optional<Snapshot> conclude(int tid, const Fault& fault);
  Snapshot take_snapshot(int tid, const Fault& fault, bool doomed);

  TimedReader reader_;
  Deadline resume_by_;                      // of the stop in hand
  std::map<int, Fault> faults_;             // by tid
  std::optional<Snapshot> before_handler_;  // of the latest fault that was worth the cost
  std::map<int, int> handled_counts_;       // by pid
  std::set<int> crashed_;
};

}  // namespace jobmedic
