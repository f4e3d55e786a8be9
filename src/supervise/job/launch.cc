#include "supervise/job/launch.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "base/error.h"
#include "probe/ptrace/tracer.h"

namespace jobmedic {
namespace {

// 0, or why `path` cannot be executed.
int obstacle(const std::string& path) {
  struct stat file{};
  if (::stat(path.c_str(), &file) != 0) return errno;
  if (S_ISDIR(file.st_mode)) return EISDIR;
  return ::access(path.c_str(), X_OK) == 0 ? 0 : errno;
}

int obstacle_on_path(const std::string& name) {
  const char* variable = std::getenv("PATH");
  const std::string path = variable != nullptr ? variable : "/bin:/usr/bin";
  auto folders = split(path, ':');
  if (contains(":" + path + ":", "::")) folders.emplace_back(".");
  int worst = ENOENT;
  for (const auto folder : folders) {
    const auto candidate = fmt::format("{}/{}", folder, name);
    const int reason = obstacle(candidate);
    if (reason == 0) return 0;
    if (reason == EACCES && ::access(candidate.c_str(), F_OK) == 0) worst = reason;
  }
  return worst;
}

// The child waits for a byte, so that nothing of the job runs untraced. Returns 0, or why it is not traced.
int trace_until_exec(int pid, const Fd& child) {
  // A preloaded library may start a thread as fork returns. If that were traced, exec would wait for ever.
  char ready = 0;
  if (::read(child.get(), &ready, 1) != 1) return ESRCH;
  const int failure = Tracer::seize(pid);
  ::send(child.get(), "", 1, MSG_NOSIGNAL);
  for (siginfo_t stop{}; failure == 0 && !wait_until_ready(child.get(), POLLIN, 10ms);) {
    if (::ptrace(PTRACE_GETSIGINFO, pid, nullptr, &stop) == 0)
      ::ptrace(PTRACE_CONT, pid, nullptr, long{stop.si_signo});
  }
  return failure;
}

}  // namespace

std::optional<LaunchFailure> check_command(const std::string& name) {
  const bool is_path = contains(name, "/");
  const int reason = is_path ? obstacle(name) : obstacle_on_path(name);
  if (reason == 0) return std::nullopt;
  if (reason != ENOENT && reason != ENOTDIR) return describe_failure(name, reason);
  std::string hint;
  if (contains(name, " ") || contains(name, "=")) {
    hint = " (for a shell command line, use: jobmedic run -- bash -c '...')";
  } else if (!is_path && !name.empty() && ::access(name.c_str(), F_OK) == 0) {
    hint = fmt::format(" (did you mean ./{}?)", printable(name));
  }
  return LaunchFailure{kNotFound, fmt::format("{}: command not found{}", printable(name), hint)};
}

LaunchFailure describe_failure(const std::string& name, int reason) {
  if (reason < 0) return {kOwnError, "cannot start a process: " + errno_text(-reason)};
  // The file itself was found before, so what is missing is what runs it.
  const std::string why =
      reason == ENOENT ? "the interpreter that it names is missing, or its #! line has a Windows line ending"
                       : errno_text(reason);
  return {kNotExecutable, fmt::format("{}: cannot execute: {}", printable(name), why)};
}

Launched launch(const RunSetup& setup, const SignalGate& signals, const Link& front) {
  Words words = setup.options.command;
  std::vector<char*> argv;
  for (auto& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);

  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return {.failure = -errno};
  Fd report(ends[0]);
  Fd reporter(ends[1]);
  const int pid = ::fork();
  if (pid < 0) return {.failure = -errno};
  if (pid == 0) {
    for (const auto& channel : setup.channels) {
      for (const int stream : channel.streams) {
        if (channel.job_end) ::dup2(channel.job_end.get(), stream);
      }
    }
    char go = 0;
    report.close();
    if (setup.options.trace && (::write(reporter.get(), &go, 1) != 1 || ::read(reporter.get(), &go, 1) != 1))
      ::_exit(kOwnError);
    front.send({.kind = Packet::Kind::started, .value = ::getpid()});
    signals.restore();
    ::execvp(argv[0], argv.data());
    const int reason = errno;
    [[maybe_unused]] const auto written = ::write(reporter.get(), &reason, sizeof reason);
    ::_exit(kNotFound);
  }
  reporter.close();
  const int trace_failure = setup.options.trace ? trace_until_exec(pid, report) : 0;
  int reason = 0;
  if (::read(report.get(), &reason, sizeof reason) <= 0) return {.pid = pid, .trace_failure = trace_failure};
  ::waitpid(pid, nullptr, 0);
  return {.failure = reason};
}

}  // namespace jobmedic
