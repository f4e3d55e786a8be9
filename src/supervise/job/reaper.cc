#include "supervise/job/reaper.h"

#include <sys/wait.h>
#include <unistd.h>

namespace jobmedic {
namespace {

constexpr int kContinued = 0xFFFF;
constexpr int kMostAtOnce = 256;  // a storm of stops must not keep signals from the job

int wait_status_of(const siginfo_t& change) {
  switch (change.si_code) {
    case CLD_EXITED: return W_EXITCODE(change.si_status, 0);
    case CLD_CONTINUED: return kContinued;
    case CLD_STOPPED:
    case CLD_TRAPPED: return W_STOPCODE(change.si_status);
    default: return change.si_status;
  }
}

bool has_ended(int status) { return WIFEXITED(status) || WIFSIGNALED(status); }

}  // namespace

Reaper::Reaper(int job, bool traced, Link& front, Inbox& inbox) : job_(job), front_(&front), inbox_(&inbox) {
  if (traced) tracer_.emplace();
}

bool Reaper::reap() {
  for (int count = 0; count < kMostAtOnce; ++count) {
    if (!reap_one() && !reap_thread_on_old_kernel()) return false;
  }
  return true;
}

// Each change is acted on before it is collected, so a status or a signal survives if we are killed in
// between.
bool Reaper::reap_one() {
  // A tracer that asked for continuations would take them from the real parents.
  const int wanted = WEXITED | WSTOPPED | (tracer_ ? 0 : WCONTINUED);
  siginfo_t change{};
  if (::waitid(P_ALL, 0, &change, wanted | WNOHANG | WNOWAIT) != 0 || change.si_pid == 0) return false;
  const int status = wait_status_of(change);
  if (change.si_code == CLD_TRAPPED && tracer_) {
    on_trap(change.si_pid, status);
    return true;
  }
  if (change.si_code != CLD_TRAPPED) on_status(change.si_pid, status);
  const int only_this = WIFSTOPPED(status) ? WSTOPPED : WCONTINUED;
  ::waitid(P_PID, static_cast<id_t>(change.si_pid), &change,
           (has_ended(status) ? WEXITED : only_this) | WNOHANG);
  return true;
}

// Before Linux 4.7, waitid does not see a traced thread other than a main one.
bool Reaper::reap_thread_on_old_kernel() {
  static const bool kIsOld = ::waitid(P_PID, 1, nullptr, WEXITED | WNOHANG | __WALL) != 0 && errno == EINVAL;
  int status = 0;
  const int tid = tracer_ && kIsOld ? ::waitpid(-1, &status, static_cast<int>(WNOHANG | __WCLONE)) : 0;
  if (tid > 0) has_ended(status) ? on_status(tid, status) : on_trap(tid, status);
  return tid > 0;
}

void Reaper::on_trap(int tid, int status) {
  if (!tracer_) return;
  const auto change =
      tracer_->on_stop(tid, status, [&](Snapshot snapshot) { inbox_->post(std::move(snapshot)); });
  if (tid != job_) return;
  if (change == Tracer::Change::stopped && !job_stopped_) on_status(tid, W_STOPCODE(WSTOPSIG(status)));
  if (change == Tracer::Change::continued && job_stopped_) on_status(tid, kContinued);
}

void Reaper::on_status(int pid, int status) {
  if (has_ended(status)) {
    if (tracer_) tracer_->on_end(pid);
    inbox_->post(Reaped{.pid = pid, .wait_status = status});
  }
  if (pid != job_ || job_ended_) return;
  job_ended_ = has_ended(status);
  front_->send({.kind = Packet::Kind::status, .value = status});
  // The front stops when the job does, and cannot wake itself.
  if (std::exchange(job_stopped_, WIFSTOPPED(status)) && !job_stopped_ && front_->is_open())
    ::kill(::getppid(), SIGCONT);
}

}  // namespace jobmedic
