#include "supervise/job/front.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.h"
#include "base/signal_names.h"
#include "supervise/helpers/notifier.h"
#include "supervise/helpers/own_process.h"
#include "supervise/job/healing_hold.h"
#include "supervise/job/keeper.h"
#include "supervise/job/launch.h"
#include "supervise/job/relay.h"
#include "supervise/recorder/recorder.h"

namespace jobmedic {
namespace {

constexpr Millis kVerdictDeadline = 10s;
constexpr Millis kDrainAfterSignal = 2s;
constexpr Millis kStopFollowsKey = 2s;
constexpr Millis kRelayRetry = 100ms;
constexpr int kMostNotifications = 10;  // a job that stalls every minute must not flood a chat

JobEnd complain(const LaunchFailure& failure) {
  write_all(STDERR_FILENO, "jobmedic: " + failure.text + "\n");
  return {failure.exit_status};
}

class Front {
 public:
  Front(RunSetup& setup, const SignalGate& signals) : setup_(&setup), signals_(&signals) {
    ::prctl(PR_SET_CHILD_SUBREAPER, 1);
    for (auto& channel : setup.channels) {
      if (channel.relay_end) outlets_.push_back({.channel = &channel, .relay = start_relay(channel)});
    }
    auto ends = Link::pair();
    // With the command in its title, `pkill -f train.py` reaches the keeper as it reaches the job.
    keeper_pid_ = fork_helper("jm-keeper", ": " + shell_join(setup.header.command), [&] {
      ends.first.close();
      for (auto& outlet : outlets_) outlet.relay.link.close();
      return keep_job(setup, signals, ends.second);
    });
    if (keeper_pid_ < 0) throw_errno("cannot start a process");
    keeper_ = std::move(ends.first);
    for (auto& channel : setup.channels) channel.job_end.close();
    if (!setup.may_run_again()) setup.release_job_descriptors();
  }

  JobEnd run() {
    while (!job_status_ && (job_pid_ > 0 || keeper_pid_ > 0 || keeper_.is_open())) serve(1s);
    if (job_pid_ < 0) {
      setup_->folder.discard();
      return complain(launch_failure_ != 0
                          ? describe_failure(setup_->options.command.front(), launch_failure_)
                          : LaunchFailure{kOwnError, "its helper process ended before the job started"});
    }
    await_survivors();
    drain_output();
    keeper_.send({.kind = Packet::Kind::finish});
    await_verdict();
    if (!outcome_ && keeper_pid_ < 0) {
      keeper_pid_ = fork_helper("jm-keeper", "", [&] {
        return static_cast<int>(conclude_for_lost_recorder(*setup_, job_pid_, job_status_.value_or(0)));
      });
      await_verdict();
    }
    if (keeper_pid_ > 0) ::kill(keeper_pid_, SIGKILL);
    const int status = job_status_.value_or(0);
    return {
        .exit_status = exit_status(status),
        .interrupted = outcome_ != Outcome::stall_killed && WIFSIGNALED(status) && WTERMSIG(status) == SIGINT,
        .asked_to_end = told_to_end_,
        .record = setup_->folder.path()};
  }

 private:
  struct Outlet {
    Channel* channel;
    Relay relay;
    bool drained = false;

    [[nodiscard]] bool is_open() const { return static_cast<bool>(channel->relay_end); }
  };

  void serve(Millis patience) {
    std::vector<pollfd> watched{{signals_->descriptor(), POLLIN, 0}, {keeper_.descriptor(), POLLIN, 0}};
    for (auto& outlet : outlets_) {
      if (outlet.is_open() && outlet.relay.pid < 0 && !replace_relay(outlet)) patience = kRelayRetry;
      watched.push_back({outlet.relay.link.descriptor(), POLLIN, 0});
    }
    ::poll(watched.data(), watched.size(), static_cast<int>(std::max(patience, 0ms).count()));
    while (const auto caught = signals_->next()) on_signal(*caught);
    read_keeper();
    reap();
    for (auto& outlet : outlets_) {
      if (outlet.relay.link.is_open() && outlet.relay.link.receive()) outlet.drained = true;
    }
    if (const int signal = std::exchange(stop_with_, 0)) stop_like_the_job(signal);
  }

  void read_keeper() {
    while (const auto packet = keeper_.is_open() ? keeper_.receive() : std::nullopt) {
      if (packet->kind == Packet::Kind::started) job_pid_ = packet->value;
      if (packet->kind == Packet::Kind::not_started) {
        job_pid_ = -1;
        launch_failure_ = packet->value;
      }
      if (packet->kind == Packet::Kind::status) on_job_status(packet->value);
      settled_ = settled_ || packet->kind == Packet::Kind::settled;
      const auto& notify = setup_->options.notify;
      if (packet->kind == Packet::Kind::fault && notify && ++faults_ <= kMostNotifications)
        start_notifier(*notify, "fault", setup_->folder.path(), *signals_);
    }
  }

  void reap() {
    int status = 0;
    for (int pid = 0; (pid = ::waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
      const auto outlet =
          std::ranges::find_if(outlets_, [&](const Outlet& other) { return other.relay.pid == pid; });
      if (pid == keeper_pid_ || outlet != outlets_.end()) {
        if (WIFSTOPPED(status)) {
          ::kill(pid, SIGCONT);  // the job would wait on it
        } else if (pid == keeper_pid_) {
          on_keeper_end(status);
        } else {
          on_relay_end(*outlet, status);
        }
      } else {
        read_keeper();  // the job may be inherited before we have read its pid
        if (pid == job_pid_) on_job_status(status);
      }
    }
  }

  void on_keeper_end(int status) {
    read_keeper();
    keeper_pid_ = -1;
    if (WIFEXITED(status) && WEXITSTATUS(status) <= static_cast<int>(Outcome::stall_killed)) {
      outcome_ = static_cast<Outcome>(WEXITSTATUS(status));
    }
  }

  void on_relay_end(Outlet& outlet, int status) const {
    outlet.relay = {};
    if (status != 0) return;
    outlet.channel->relay_end.close();
    if (outlet.channel->destination() == STDOUT_FILENO && !setup_->may_run_again())
      release_standard_descriptor(STDOUT_FILENO);
  }

  bool replace_relay(Outlet& outlet) const {
    try {
      outlet.relay = start_relay(*outlet.channel);
      if (job_status_) outlet.relay.link.send({.kind = Packet::Kind::drain});
      return true;
    } catch (const Error&) {
      return false;
    }
  }

  void on_job_status(int status) {
    stop_with_ = 0;
    if (WIFEXITED(status) || WIFSIGNALED(status)) {
      if (!job_status_) job_status_ = status;
    } else if (WIFSTOPPED(status) && WSTOPSIG(status) != SIGSTOP) {
      stop_with_ = WSTOPSIG(status);
    } else if (WIFSTOPPED(status) && stop_key_at_ &&
               setup_->clock.elapsed() - *stop_key_at_ < kStopFollowsKey) {
      stop_with_ = SIGTSTP;  // it caught Ctrl-Z, tidied up and stopped itself
    }
  }

  // The shell waits for us, so it gets the terminal back only if we stop too. The signal is made pending
  // before the last look at the job: the keeper's SIGCONT then cancels it, whichever comes first.
  void stop_like_the_job(int signal) {
    ::kill(::getpid(), signal);
    stop_with_ = signal;
    read_keeper();
    if (std::exchange(stop_with_, 0) != 0) let_through(signal);
  }

  void on_signal(const CaughtSignal& caught) {
    const bool from_us = caught.sender_pid == ::getpid() || caught.sender_pid == keeper_pid_;
    if (caught.number == SIGWINCH || caught.number == SIGCONT) follow_window_size();
    if (caught.number == SIGCHLD || from_us) return;
    if (caught.number == SIGTSTP) stop_key_at_ = setup_->clock.elapsed();
    if (is_request_to_end(caught.number)) asked_to_end_at_ = setup_->clock.elapsed();
    told_to_end_ = told_to_end_ || (asks_to_end(caught.number) && !setup_->only_interrupts(caught.number));
    const bool handed_over = keeper_.send({.kind = Packet::Kind::signal,
                                           .value = caught.number,
                                           .sender_pid = caught.sender_pid,
                                           .from_kernel = caught.from_kernel});
    // The terminal signals the whole group, except that a hang-up goes to the session's leader alone.
    const bool job_has_it = caught.from_kernel && caught.number != SIGHUP;
    if (!handed_over && !job_has_it && job_pid_ > 0 && !job_status_) ::kill(job_pid_, caught.number);
  }

  // The job may have asked its pty for the size before we had set it, so tell it again.
  void follow_window_size() const {
    bool changed = false;
    for (const auto& channel : setup_->channels) changed = channel.copy_window_size() || changed;
    if (changed) ::kill(0, SIGWINCH);
  }

  // Our exit may end the job or close its output, and a program may still be saving after its shell has died.
  void await_survivors() {
    for (bool asked = false; !settled_ && keeper_pid_ > 0; serve(1s))
      asked = asked || keeper_.send({.kind = Packet::Kind::settle, .value = job_status_.value_or(0)});
  }

  // A slow reader holds us as it would have held the job, unless someone has asked the job to end.
  void drain_output() {
    const Millis ended = setup_->clock.elapsed();
    const auto waiting = [](const Outlet& outlet) { return outlet.is_open() && !outlet.drained; };
    const auto given_up = [&] {
      const bool asked = asked_to_end_at_ && (*asked_to_end_at_ >= ended || job_status_ != 0);
      return outcome_ ||
             (asked && setup_->clock.elapsed() - std::max(ended, *asked_to_end_at_) > kDrainAfterSignal);
    };
    for (const auto& outlet : outlets_) outlet.relay.link.send({.kind = Packet::Kind::drain});
    while (std::ranges::any_of(outlets_, waiting) && !given_up()) serve(kRelayRetry);
  }

  void await_verdict() {
    const Stopwatch waited;
    while (keeper_pid_ > 0 && waited.elapsed() < kVerdictDeadline) serve(kVerdictDeadline - waited.elapsed());
  }

  [[nodiscard]] int exit_status(int status) const {
    if (outcome_ == Outcome::stall_killed) return kStallKilled;
    if (WIFEXITED(status))
      return status == 0 && setup_->options.strict && outcome_ == Outcome::fault ? 1 : WEXITSTATUS(status);
    return 128 + WTERMSIG(status);
  }

  RunSetup* setup_;
  const SignalGate* signals_;
  std::vector<Outlet> outlets_;
  Link keeper_;
  int keeper_pid_ = -1;
  int job_pid_ = -1;
  int launch_failure_ = 0;
  int stop_with_ = 0;
  int faults_ = 0;
  bool told_to_end_ = false;
  bool settled_ = false;
  std::optional<int> job_status_;
  std::optional<Outcome> outcome_;
  std::optional<Millis> stop_key_at_;
  std::optional<Millis> asked_to_end_at_;
};

}  // namespace

JobEnd supervise(RunOptions options, std::optional<SignalGate>& signals) {
  if (const auto failure = check_command(options.command.front())) return complain(*failure);
  RunSetup setup(std::move(options));
  std::optional<Front> front;
  try {
    front.emplace(setup, signals ? *signals : signals.emplace());
  } catch (const Error&) {
    setup.folder.discard();
    throw;
  }
  JobEnd end = front->run();
  if (end.record && setup.may_run_again()) end.hold = std::make_shared<Fd>(hold_for_healing(*end.record));
  return end;
}

int end_like(const JobEnd& end) {
  // A shell breaks out of a loop on Ctrl-C only if its child died of the signal.
  if (end.interrupted) {
    ::kill(::getpid(), SIGINT);
    let_through(SIGINT);
  }
  return end.exit_status;
}

}  // namespace jobmedic
