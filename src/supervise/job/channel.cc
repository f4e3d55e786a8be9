#include "supervise/job/channel.h"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <termios.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <cstring>

#include "base/error.h"

namespace jobmedic {
namespace {

// Opening /dev/stdout checks the permissions of what it leads to, which matters to a job that changes user.
// Anyone can name a pty, so it admits only those whom the real terminal does.
void admit_as(const struct stat& terminal, const Fd& pty) {
  constexpr unsigned kAliases = 5;  // the major number of /dev/tty, whose mode is not its terminal's
  if (major(terminal.st_rdev) != kAliases && ::fchown(pty.get(), terminal.st_uid, terminal.st_gid) == 0)
    ::fchmod(pty.get(), terminal.st_mode & DEFFILEMODE);
}

// The pty is nobody's controlling terminal, so prompts, Ctrl-C and Ctrl-Z still use the real one.
bool open_pty(Channel& channel, const struct stat& terminal) {
  Fd master(::posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC));
  std::array<char, 64> name{};
  if (!master || ::unlockpt(master.get()) != 0 || ::ptsname_r(master.get(), name.data(), name.size()) != 0)
    return false;
  Fd slave = open_file(name.data(), O_RDWR);
  termios modes{};
  if (!slave || ::tcgetattr(channel.destination(), &modes) != 0) return false;
  // The real terminal turns \n into \r\n; doing it here too would double the \r.
  modes.c_oflag &= ~static_cast<tcflag_t>(OPOST);
  ::tcsetattr(slave.get(), TCSANOW, &modes);
  admit_as(terminal, slave);
  channel.relay_end = std::move(master);
  channel.job_end = std::move(slave);
  channel.is_terminal = true;
  channel.copy_window_size();
  return true;
}

bool open_pipe(Channel& channel) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return false;
  // For /dev/stdout under any user. A pipe has no name, so only those who may trace its holders can reach it.
  ::fchmod(ends[1], DEFFILEMODE);
  channel.relay_end = Fd(ends[0]);
  channel.job_end = Fd(ends[1]);
  return true;
}

bool connect(Channel& channel, const struct stat& target) {
  const int fd = channel.destination();
  channel.ring = Ring::create();
  if (S_ISREG(target.st_mode)) {
    channel.ring->cursor = static_cast<std::uint64_t>(target.st_size);
    channel.file = open_file("/proc/self/fd/" + std::to_string(fd), O_RDONLY);
    return static_cast<bool>(channel.file);
  }
  channel.bell = Fd(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  const bool is_null = S_ISCHR(target.st_mode) && target.st_rdev == makedev(1, 3);
  const bool like_a_pipe = S_ISFIFO(target.st_mode) || S_ISSOCK(target.st_mode) || is_null;
  const bool opened = like_a_pipe ? open_pipe(channel) : ::isatty(fd) != 0 && open_pty(channel, target);
  return opened && ::fcntl(channel.relay_end.get(), F_SETFL, O_NONBLOCK) == 0;
}

// On NFS, asking for a file's size flushes the job's writes, so that is done only when we are far behind.
Backlog read_back(const Fd& file, std::uint64_t& cursor) {
  Backlog backlog;
  const auto has_byte_at = [&](std::uint64_t offset) {
    char byte = 0;
    return ::pread(file.get(), &byte, 1, static_cast<off_t>(offset)) == 1;
  };
  if (!has_byte_at(cursor)) {
    const bool truncated = cursor > 0 && !has_byte_at(cursor - 1);
    if (truncated) cursor = 0;
    return backlog;
  }
  if (has_byte_at(cursor + Ring::kSize)) {
    const auto size = ::lseek(file.get(), 0, SEEK_END);
    cursor =
        std::max(static_cast<std::uint64_t>(std::max<off_t>(size, 0)), cursor + Ring::kSize) - Ring::kSize;
    backlog.after_loss = true;
  }
  std::array<char, 16 * kKiB> block;  // NOLINT(*-member-init): filled by pread
  while (backlog.bytes.size() < 2 * Ring::kSize) {
    const auto got = ::pread(file.get(), block.data(), block.size(), static_cast<off_t>(cursor));
    if (got <= 0) break;
    backlog.bytes.append(block.data(), static_cast<std::size_t>(got));
    cursor += static_cast<std::uint64_t>(got);
  }
  return backlog;
}

}  // namespace

bool Channel::copy_window_size() const {
  winsize outer{};
  winsize inner{};
  if (!is_terminal || ::ioctl(destination(), TIOCGWINSZ, &outer) != 0 ||
      ::ioctl(relay_end.get(), TIOCGWINSZ, &inner) != 0) {
    return false;
  }
  return std::memcmp(&outer, &inner, sizeof outer) != 0 && ::ioctl(relay_end.get(), TIOCSWINSZ, &outer) == 0;
}

Backlog Channel::take_output() const { return file ? read_back(file, ring->cursor) : ring->take(); }

Channels open_channels(std::vector<Gap>& gaps) {
  Channels channels;
  struct stat previous{};
  for (const int fd : {STDOUT_FILENO, STDERR_FILENO}) {
    struct stat target{};
    const bool closed_for_the_job = (::fcntl(fd, F_GETFD) & FD_CLOEXEC) != 0;
    if (closed_for_the_job || ::fstat(fd, &target) != 0 || (::fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY)
      continue;
    if (!channels.empty() && target.st_dev == previous.st_dev && target.st_ino == previous.st_ino) {
      channels.back().streams.push_back(fd);
      continue;
    }
    previous = target;
    Channel channel{.streams = {fd}};
    if (connect(channel, target)) {
      channels.push_back(std::move(channel));
    } else {
      gaps.push_back({"gap.output-unreadable", errno_text(errno)});
    }
  }
  return channels;
}

}  // namespace jobmedic
