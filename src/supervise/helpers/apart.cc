#include "supervise/helpers/apart.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/clock.h"
#include "supervise/helpers/own_process.h"

namespace jobmedic {

Apart start_apart(const char* name, const std::function<int(int)>& body, const std::vector<int>& kept) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return {};
  Fd ours(ends[0]);
  const Fd theirs(ends[1]);
  const int pid = fork_helper(name, "", [&] {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (const int fd : open_descriptors()) {
      if (fd != theirs.get() && std::ranges::count(kept, fd) == 0) ::close(fd);
    }
    take_stock_of_descriptors();
    write_all(open_file("/proc/self/oom_score_adj", O_WRONLY).get(), "1000");
    const rlimit no_core{};
    ::setrlimit(RLIMIT_CORE, &no_core);
    return body(theirs.get());
  });
  return {pid, std::move(ours)};
}

std::optional<std::string> await_answer(const Apart& child, Millis patience) {
  constexpr std::size_t kLongestAnswer = 64 * kMiB;
  if (child.pid < 0) return std::nullopt;
  std::string text;
  std::array<char, 16 * kKiB> block;  // NOLINT(*-member-init): filled by read
  bool whole = false;
  for (const Stopwatch waited; !whole && text.size() < kLongestAnswer &&
                               wait_until_ready(child.answer.get(), POLLIN, patience - waited.elapsed());) {
    const auto got = ::read(child.answer.get(), block.data(), block.size());
    whole = got <= 0;
    if (!whole) text.append(block.data(), static_cast<std::size_t>(got));
  }
  if (!whole) ::kill(child.pid, SIGKILL);
  ::waitpid(child.pid, nullptr, WNOHANG);
  return whole ? std::optional(std::move(text)) : std::nullopt;
}

Apart start_program(const Words& command) {
  return start_apart("jm-ask", [&](int answer) {
    Words words = command;
    std::vector<char*> arguments;
    for (auto& word : words) arguments.push_back(word.data());
    arguments.push_back(nullptr);
    ::dup2(answer, STDOUT_FILENO);
    for (const int fd : {STDIN_FILENO, STDERR_FILENO}) ::fcntl(fd, F_SETFD, 0);
    ::execvp(arguments[0], arguments.data());
    return kHelperFailed;
  });
}

}  // namespace jobmedic
