#include "supervise/job/signal_gate.h"

#include <sys/signalfd.h>
#include <unistd.h>

#include "base/error.h"
#include "base/signal_names.h"
#include "base/text.h"

namespace jobmedic {

// With SIGCHLD ignored, the kernel would throw the job's exit status away.
SignalGate::SignalGate() : children_were_ignored_(std::signal(SIGCHLD, SIG_DFL) == SIG_IGN) {
  sigset_t all;
  sigfillset(&all);
  ::sigprocmask(SIG_BLOCK, &all, &original_mask_);
  queue_ = Fd(::signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!queue_) throw_errno("cannot receive signals");
}

std::optional<CaughtSignal> SignalGate::next() const {
  signalfd_siginfo info{};
  if (::read(queue_.get(), &info, sizeof info) != sizeof info) return std::nullopt;
  return CaughtSignal{.number = static_cast<int>(info.ssi_signo),
                      .sender_pid = static_cast<int>(info.ssi_pid),
                      .from_kernel = info.ssi_code == SI_KERNEL};
}

void SignalGate::restore() const {
  if (children_were_ignored_) (void)std::signal(SIGCHLD, SIG_IGN);
  ::sigprocmask(SIG_SETMASK, &original_mask_, nullptr);
}

bool is_ignored(int signal) {
  struct sigaction action{};
  return ::sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

bool asks_to_end(int signal) { return is_request_to_end(signal) && !is_ignored(signal); }

void let_through(int signal) {
  sigset_t one;
  sigemptyset(&one);
  sigaddset(&one, signal);
  ::sigprocmask(SIG_UNBLOCK, &one, nullptr);
  ::sigprocmask(SIG_BLOCK, &one, nullptr);
}

}  // namespace jobmedic
