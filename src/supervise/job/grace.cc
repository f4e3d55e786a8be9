#include "supervise/job/grace.h"

#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <map>

#include "base/fd.h"
#include "probe/process/process_handle.h"
#include "probe/process/process_list.h"
#include "probe/process/roles.h"
#include "supervise/job/signal_gate.h"

namespace jobmedic {
namespace {

// A job that runs on for longer had got over the signal, and what it leaves behind is meant to stay.
constexpr Millis kLongestAnswer = 60s;
// Sooner than this, a second signal is part of the first, as with timeout(1).
constexpr Millis kSecondThought = 1s;

std::string proc_file(int pid, const char* name) {
  return read_file(fmt::format("/proc/{}/{}", pid, name), kLongestStatus).value_or("");
}

// Whether one of these masks in /proc/PID/status has the signal.
bool has_in(int pid, std::initializer_list<std::string_view> masks, int signal) {
  const std::string status = proc_file(pid, "status");
  return std::ranges::any_of(split(status, '\n'), [&](std::string_view line) {
    const auto colon = line.find(':');
    return is_one_of(line.substr(0, colon), masks) &&
           ((parse_hex(trim(line.substr(colon + 1))).value_or(0) >> static_cast<unsigned>(signal - 1)) &
            1U) != 0;
  });
}

Role role_by_name(const std::string& name) { return role_of({.command = {name}}, name, true, nullptr); }

// A shell blocks signals for a moment around each fork, and dies of them right after.
bool outlives(int pid, const ProcStat& stat, int signal) {
  return has_in(pid, {"SigCgt", "SigIgn"}, signal) ||
         (role_by_name(stat.name) != Role::shell && has_in(pid, {"SigBlk"}, signal));
}

// A relay is in no group of the job's or ours, and never takes a signal off its queue.
bool reached_a_relay(int signal) {
  const auto processes = processes_by_parent();
  const auto [first, last] = processes.equal_range(::getppid());
  return std::any_of(first, last, [&](const auto& entry) {
    return entry.second.second.name == "jm-relay" && has_in(entry.second.first, {"ShdPnd"}, signal);
  });
}

}  // namespace

std::vector<Grace::Member> Grace::list_job() {
  if (!has_children()) return {};
  const auto processes = processes_by_parent();
  std::vector<Member> job{{.pid = ::getpid()}};
  for (std::size_t i = 0; i < job.size() && i <= processes.size(); ++i) {
    const auto [first, last] = processes.equal_range(job[i].pid);
    for (auto entry = first; entry != last; ++entry) {
      const auto& [pid, stat] = entry->second;
      if (!stat.is_dead() && !stat.name.starts_with("jm-"))
        job.push_back({pid, ::getpgid(pid), ::getsid(pid), stat});
    }
  }
  job.erase(job.begin());
  return job;
}

void Grace::note(int signal, Millis now) {
  told_again_ =
      told_again_ || (signal_ != 0 && ended_at_ && now - *ended_at_ > kSecondThought && asks_to_end(signal));
  // A warning such as SIGUSR1 does not take the place of an order.
  if (asks_to_end(signal) || !asks_to_end(signal_)) {
    signal_ = signal;
    signalled_at_ = now;
  }
}

void Grace::note_sent_to_all(int signal, Millis now) {
  if (!asks_to_end(signal) && !is_one_of(signal, {SIGUSR1, SIGUSR2, SIGXCPU})) return;
  note(signal, now);
  sent_to_all_ = sent_to_all_ || signal == signal_;
}

// Whoever dies of the signal cannot hand it down, so we do. One that handles it decides for its own children.
void Grace::tell(const Member& member, int signal, const std::vector<Member>& job) {
  std::vector<const Member*> due{&member};
  for (std::size_t i = 0; i < due.size(); ++i) {
    const Member& parent = *due[i];
    if (outlives(parent.pid, parent.stat, signal)) continue;
    for (const Member& child : job) {
      // `tee` ends by itself, once it has passed on the last words.
      if (child.stat.parent_pid == parent.pid && child.session == parent.session &&
          role_by_name(child.stat.name) != Role::helper)
        due.push_back(&child);
    }
  }
  for (const Member* one : due) {
    told_.emplace(one->pid, one->stat.start_ticks);
    ::kill(one->pid, signal);
  }
}

void Grace::pass_on(int signal, Millis now) {
  const bool is_order = asks_to_end(signal);
  if (!ended_at_ && !is_order) {
    ::kill(job_, signal);
    return;
  }
  const auto job = list_job();
  bool delivered = false;
  for (const Member& member : job) {
    const bool is_next =
        ended_at_ ? member.stat.parent_pid == ::getpid() && is_awaited(member) : member.pid == job_;
    if (!is_next || role_by_name(member.stat.name) == Role::helper) continue;
    job_is_shell_ = job_is_shell_ || (!ended_at_ && role_by_name(member.stat.name) == Role::shell);
    delivered = true;
    is_order ? tell(member, signal, job) : (void)::kill(member.pid, signal);
  }
  if (!delivered && !ended_at_) ::kill(job_, signal);
  if (is_order) note(signal, now);
}

// As timeout(1) does. Started by a shell, it would have led this group.
void Grace::pass_on_to_own_group(int signal) const {
  if (!ended_at_ && ::getpgid(job_) == job_ && (signal != SIGTERM || !reached_a_relay(signal)))
    ::kill(-job_, signal);
}

void Grace::note_end(int wait_status, Millis now) {
  if (ended_at_) return;
  ended_at_ = now;
  constexpr int kDiedOf = 128;
  ended_by_ =
      WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : std::max(WEXITSTATUS(wait_status) - kDiedOf, 0);
  // Without /proc, the only way to those whom the shell has left. We are then a container's first process.
  if (ended_by_ != 0 && ended_by_ == signal_ && !sent_to_all_ && ::getppid() == 1 && !proc_is_ours())
    ::kill(-1, signal_);
}

// As a container's first process, the child of that, or a scheduler's step.
bool Grace::our_exit_ends_the_job() const {
  return ::getppid() == 1 || platform_ == Platform::slurm ||
         (platform_ != Platform::plain && stat_of(::getppid()).value_or(ProcStat{}).parent_pid == 1);
}

bool Grace::is_awaited(const Member& member) const {
  // `cmd &` in a script ignores Ctrl-C, and nohup a hang-up. SIGTERM is ignored so as to finish something.
  if (signal_ == 0 || (signal_ != SIGTERM && has_in(member.pid, {"SigIgn"}, signal_))) return false;
  if (told_.contains({member.pid, member.stat.start_ticks})) return member.stat.state != 'T';
  if (sent_to_all_ && (member.group == ::getpgrp() || member.group == job_)) return member.stat.state != 'T';
  // The scheduler, or a script's trap, may have told it. If not, the SIGKILL that follows ends our wait.
  return signal_ == SIGTERM && (sent_to_all_ || job_is_shell_) && our_exit_ends_the_job() &&
         outlives(member.pid, member.stat, signal_);
}

bool Grace::is_over(Millis now) const {
  if (!ended_at_) return false;
  const bool ended_on_it =
      signal_ != 0 &&
      (ended_by_ == signal_ || (asks_to_end(signal_) && *ended_at_ - signalled_at_ <= kLongestAnswer));
  if (!ended_on_it) {
    // The shell may have been the sender's first, and we its last.
    const bool may_be_next = is_one_of(ended_by_, {SIGTERM, SIGINT, SIGHUP, SIGUSR1, SIGUSR2});
    return !may_be_next || now - *ended_at_ >= kSlowestRound || !has_children();
  }
  // Someone wants the prompt back. The job goes on, and so does its output.
  if (told_again_ && !our_exit_ends_the_job()) return true;
  if (!proc_is_ours()) return ::getppid() != 1 || !has_children();
  return std::ranges::none_of(list_job(), [&](const Member& member) { return is_awaited(member); });
}

}  // namespace jobmedic
