#pragma once

#include <optional>

#include "probe/ptrace/tracer.h"
#include "supervise/job/link.h"
#include "supervise/recorder/inbox.h"

namespace jobmedic {

// Waits for the keeper's children, and under --trace for every thread of the job. It tells the recorder of
// deaths and crashes, and the front of what happens to the job itself.
class Reaper {
 public:
  Reaper(int job, bool traced, Link& front, Inbox& inbox);

  // Deals with what has happened, without waiting. Returns whether it has left some for the next call.
  bool reap();

  [[nodiscard]] bool job_has_ended() const { return job_ended_; }

 private:
  bool reap_one();
  bool reap_thread_on_old_kernel();
  void on_trap(int tid, int status);
  void on_status(int pid, int status);

  int job_;
  Link* front_;
  Inbox* inbox_;
  std::optional<Tracer> tracer_;
  bool job_stopped_ = false;
  bool job_ended_ = false;
};

}  // namespace jobmedic
