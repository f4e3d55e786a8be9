#include "probe/threads/pythons.h"

#include <gtest/gtest.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

namespace jobmedic {
namespace {

// Samples a real Python while it is stopped, and again once `sequel` has made it stop or end.
std::optional<Whereabouts> last_place_after(const std::string& sequel) {
  std::string name = "python3";
  std::string flag = "-c";
  std::string code = "import os, signal\nos.kill(os.getpid(), signal.SIGSTOP)\n" + sequel;
  std::array<char*, 4> command{name.data(), flag.data(), code.data(), nullptr};
  Subject subject{.id = 1};
  if (::posix_spawnp(&subject.pid, command[0], nullptr, nullptr, command.data(), environ) != 0) {
    ADD_FAILURE() << "python3 did not start";
    return std::nullopt;
  }
  const auto await_halt = [&] {
    siginfo_t info{};
    EXPECT_EQ(::waitid(P_PID, static_cast<id_t>(subject.pid), &info, WSTOPPED | WEXITED | WNOWAIT), 0);
  };

  Pythons pythons;
  await_halt();
  EXPECT_NE(pythons.sample(subject, 1s), nullptr);
  ::kill(subject.pid, SIGCONT);
  await_halt();
  EXPECT_EQ(pythons.sample(subject, 2s), nullptr);
  ::kill(subject.pid, SIGKILL);
  ::waitpid(subject.pid, nullptr, 0);
  return pythons.forget(subject.id);
}

TEST(LastPlace, OutlastsALookAtTheDyingProcess) {
  const auto place = last_place_after("os.kill(os.getpid(), signal.SIGKILL)").value_or(Whereabouts{});
  ASSERT_EQ(place.stack.size(), 1U);
  EXPECT_EQ(place.stack.front().line, 2);
}

TEST(LastPlace, IsNotCarriedIntoAnotherProgram) {
  EXPECT_FALSE(last_place_after("os.execlp('sh', 'sh', '-c', 'kill -STOP $$')"));
}

}  // namespace
}  // namespace jobmedic
