#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "probe/host/cgroups.h"
#include "probe/process/new_processes.h"
#include "probe/process/process_handle.h"
#include "probe/threads/holdings.h"
#include "record/events.h"
#include "record/secrets.h"

namespace jobmedic {

// A process that has ended, with its status as wait() gives it.
struct Reaped {
  int pid;
  int wait_status;
};

inline constexpr int kStatusUnknown = -1;

// The names of our own children that work out native stacks and walk heaps, which are no part of the job.
inline constexpr const char* kStacksHelper = "jm-stacks";
inline constexpr const char* kObjectsHelper = "jm-objects";

ProcessEnded end_of(ProcessId id, int wait_status, Millis time, Millis last_seen);

// Follows a process and its descendants, and whatever the calling process inherits as a subreaper.
// Methods add what they learn to `events`.
class ProcessTree {
 public:
  ProcessTree(const Cgroups& cgroups, SecretMask& mask);

  // `command` is taken on trust, since the job may be gone before /proc can be read.
  void add_root(int pid, const Words& command, Millis now, Events& events);

  // For a job that we did not start: takes in `pid` and all that are below it now. Throws Error if it is not
  // there.
  void add_running(int pid, Millis now, Events& events);

  // For a process that a tracer saw, and that may be gone already. Returns its id.
  ProcessId add_traced(int pid, int parent_pid, const Words& command, Millis now, Events& events);

  // A child of our own, which is no part of the job.
  void disregard(int pid) { own_children_.insert(pid); }
  void forget_own_child(int pid) { own_children_.erase(pid); }

  // For a child that turns out to be a rank, though its environment does not say so.
  void promote_to_rank(int pid, int rank, Events& events);

  [[nodiscard]] bool may_have_grown() { return new_processes_.may_exist(); }
  void discover(Millis now, Events& events);

  // Processes found dead. `suspects` are the descriptors that poll reported; those without one are all
  // checked.
  [[nodiscard]] std::vector<Reaped> find_dead(const std::vector<int>& suspects);
  void bury(const Reaped& dead, Millis now, Events& events);

  // Both in one, for a caller that does not poll.
  void bury_zombies(Millis now, Events& events);

  // Looks again at young processes, which may have called exec since.
  void revisit_young(Millis now, Events& events);

  // Makes the next sample read limits and cgroups anew.
  void distrust_limits();

  // Fills in the job's part of a new sample.
  void measure(Sample& sample, Events& events);

  [[nodiscard]] bool empty() const { return members_.empty(); }
  [[nodiscard]] std::vector<Subject> subjects() const;  // oldest first
  [[nodiscard]] bool has_one_exiting() const;
  [[nodiscard]] Bytes resident() const;
  [[nodiscard]] std::set<std::string> memory_groups() const;
  [[nodiscard]] std::vector<int> end_descriptors() const;
  [[nodiscard]] std::string root_cgroups() const { return root_cgroups_; }
  void signal_all(int signal) const;

 private:
  struct Member {
    std::optional<ProcessHandle> handle;
    ProcessSeen seen;
    Count image = 0;
    std::string name{};
    std::optional<Usage> usage{};
    Millis last_seen{};
    Millis next_review{};
    bool settled = false;  // forked, and seen to stay so
  };

  void take_in(int pid, int parent_pid, Millis now, Events& events);
  ProcessSeen newcomer(int pid, int parent_pid, Millis now);
  void review(Member& member, const ProcStat& stat, Millis now, Events& events);
  void identify(ProcessSeen& seen, const ProcessHandle& handle, const ProcStat& stat);
  void review_dead_worker(Member& member, const ProcessEnded& end, Events& events) const;
  void recast(Member& member, Words command, Events& events) const;
  [[nodiscard]] const ProcessSeen* seen_with_id(ProcessId id) const;

  const Cgroups* cgroups_;
  SecretMask* mask_;
  bool can_see_ = proc_is_ours();
  NewProcesses new_processes_;
  std::map<int, Member> members_;  // by pid
  std::set<int> own_children_;
  ProcessId last_id_ = 0;
  std::string root_cgroups_;
  Millis job_cpu_{};
  Millis last_working_{};
  Millis last_suspended_{};
  bool was_suspended_ = false;
};

}  // namespace jobmedic
