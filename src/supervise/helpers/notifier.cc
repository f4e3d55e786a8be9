#include "supervise/helpers/notifier.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "base/clock.h"
#include "base/error.h"
#include "present/terminal.h"
#include "record/secrets.h"
#include "supervise/helpers/own_process.h"

namespace jobmedic {
namespace {

constexpr Millis kLongest = 30s;
constexpr std::size_t kMostKept = 4 * kKiB;

[[noreturn]] void become(const std::string& command, const Fd& verdict, const Fd& output,
                         const SignalGate& signals) {
  ::setpgid(0, 0);
  ::dup2(verdict.get(), STDIN_FILENO);
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) ::dup2(output.get(), stream);
  signals.restore();
  ::execl("/bin/sh", "sh", "-c", command.c_str(), nullptr);
  ::_exit(kHelperFailed);
}

// Empty if it succeeded.
std::optional<Message> run_command(const std::string& command, const Fd& verdict, const SignalGate& signals) {
  std::array<int, 2> ends{-1, -1};
  const int pid = ::pipe2(ends.data(), O_CLOEXEC) == 0 ? ::fork() : -1;
  if (pid < 0) return Message{"notify.not-started", {{"reason", errno_text(errno)}}};
  Fd ours(ends[0]);
  if (const Fd theirs(ends[1]); pid == 0) become(command, verdict, theirs, signals);
  std::string said;
  int status = 0;
  for (const Stopwatch waited;;) {
    if (waited.elapsed() > kLongest) {
      ::kill(-pid, SIGKILL);
      return Message{"notify.too-slow", {{"limit", kLongest}}};
    }
    std::array<char, kMostKept> block{};
    if (wait_until_ready(ours.get(), POLLIN, 10ms)) {
      const auto got = ::read(ours.get(), block.data(), block.size());
      if (got <= 0) ours.close();
      said = said.substr(said.size() - std::min(said.size(), kMostKept))
                 .append(block.data(), static_cast<std::size_t>(std::max<ssize_t>(got, 0)));
    } else if (::waitpid(pid, &status, WNOHANG) == pid) {
      break;
    }
  }
  if (status == 0) return std::nullopt;
  const auto lines = split(said, '\n');
  // curl names the address that it failed on, and that of a webhook is a secret.
  SecretMask mask;
  mask.learn_own_environment();
  mask.learn_line(command);
  return Message{"notify.failed",
                 {{"status", Count{WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status)}},
                  {"said", lines.empty() ? "" : shorten(mask.mask_text(printable(lines.back())), 200)}}};
}

int notify(const std::string& command, const char* event, const Path& record, const SignalGate& signals) {
  // Out of reach of a signal to the job's group, and holding nothing of the job's open.
  ::setsid();
  for (const int fd : open_descriptors()) {
    if (fd != STDERR_FILENO) ::close(fd);
  }
  take_stock_of_descriptors();
  const Fd file = open_file(record / kVerdictFile, O_RDONLY);
  std::optional<Message> failure = Message{"notify.not-started", {{"reason", errno_text(errno)}}};
  if (const auto verdict = nlohmann::json::parse(read_from_start(file).value_or(""), nullptr, false);
      verdict.is_object()) {
    ::lseek(file.get(), 0, SEEK_SET);
    ::setenv("JOBMEDIC_EVENT", event, 1);
    ::setenv("JOBMEDIC_RECORD", record.c_str(), 1);
    ::setenv("JOBMEDIC_CAUSE", verdict.value("cause", "").c_str(), 1);
    ::setenv("JOBMEDIC_SUMMARY", verdict.value("summary", "").c_str(), 1);
    failure = run_command(command, file, signals);
  }
  if (failure && wait_until_ready(STDERR_FILENO, POLLOUT, 1s))
    write_all(STDERR_FILENO, render_warning({*failure}, Style::of(STDERR_FILENO)));
  return 0;
}

}  // namespace

int start_notifier(const std::string& command, const char* event, const Path& record,
                   const SignalGate& signals) {
  return fork_helper("jm-notify", "", [&] { return notify(command, event, record, signals); });
}

void notify_of_end(const std::string& command, const Path& record, const SignalGate& signals) {
  const int pid = start_notifier(command, "end", record, signals);
  for (const Stopwatch waited;
       pid > 0 && ::waitpid(pid, nullptr, WNOHANG) == 0 && waited.elapsed() < kLongest + 2s;) {
    wait_until_ready(signals.descriptor(), POLLIN, 1s);
    while (const auto caught = signals.next()) {
      if (asks_to_end(caught->number)) return;
    }
  }
}

}  // namespace jobmedic
