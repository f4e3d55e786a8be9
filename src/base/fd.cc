#include "base/fd.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <memory>

namespace jobmedic {

void Fd::close() {
  const int caller_errno = errno;
  if (number_ >= 0) ::close(std::exchange(number_, -1));
  errno = caller_errno;
}

Fd open_file(const std::string& path, int flags) {
  return Fd(::open(path.c_str(), flags | O_CLOEXEC | O_NOCTTY, 0600));
}

std::optional<std::string> read_from_start(const Fd& file, std::size_t longest) {
  std::string text;
  std::array<char, 8192> block;  // NOLINT(*-member-init): filled by pread
  while (text.size() < longest) {
    const auto wanted = std::min(block.size(), longest - text.size());
    const auto got = ::pread(file.get(), block.data(), wanted, static_cast<off_t>(text.size()));
    if (got < 0 && errno == EINTR) continue;
    if (got < 0) return std::nullopt;
    if (got == 0) break;
    text.append(block.data(), static_cast<std::size_t>(got));
  }
  return text;
}

std::optional<std::string> read_file(const std::string& path, std::size_t longest) {
  // O_NONBLOCK: a FIFO in the file's place must not hang us.
  const Fd file = open_file(path, O_RDONLY | O_NONBLOCK);
  if (!file) return std::nullopt;
  return read_from_start(file, longest);
}

std::optional<std::vector<std::string>> list_folder(const std::string& path) {
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(::opendir(path.c_str()), ::closedir);
  if (!folder) return std::nullopt;
  std::vector<std::string> names;
  while (const dirent* entry = ::readdir(folder.get())) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  return names;
}

bool write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const auto written = ::write(fd, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(written));
    } else if (errno == EAGAIN) {
      wait_until_ready(fd, POLLOUT, 1s);
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

bool wait_until_ready(int fd, short events, Millis patience) {
  pollfd watched{.fd = fd, .events = events, .revents = 0};
  return ::poll(&watched, 1, static_cast<int>(std::max(patience, 0ms).count())) > 0;
}

}  // namespace jobmedic
