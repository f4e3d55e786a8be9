#include "remedy/heal/input_watch.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <ranges>

#include "supervise/helpers/own_process.h"

namespace jobmedic {
namespace {

std::string path_of(int descriptor) { return "/proc/self/fd/" + std::to_string(descriptor); }

int waiting_in(int descriptor) {
  int count = 0;
  return ::ioctl(descriptor, FIONREAD, &count) == 0 ? count : 0;
}

bool is_closed(int descriptor) {
  pollfd end{descriptor, POLLRDHUP, 0};
  return ::poll(&end, 1, 0) > 0 && (end.revents & (POLLHUP | POLLRDHUP)) != 0;
}

// The kernel folds repeats into one, and ends a queue that gets too long with a mark.
Fd watch_pipe(const std::string& path) {
  Fd events(::inotify_init1(IN_CLOEXEC | IN_NONBLOCK));
  if (::inotify_add_watch(events.get(), path.c_str(), IN_ACCESS | IN_MODIFY) < 0) events.close();
  return events;
}

std::uint32_t take_events(const Fd& events) {
  std::uint32_t all = 0;
  for (inotify_event one{}; ::read(events.get(), &one, sizeof one) > 0;) all |= one.mask;
  return all;
}

// Not every kernel or sandbox does, and silence would then pass for proof.
bool kernel_reports_pipes() {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return false;
  const Fd reading(ends[0]);
  const Fd writing(ends[1]);
  const Fd events = watch_pipe(path_of(reading.get()));
  char byte = 0;
  return ::write(writing.get(), &byte, 1) == 1 && ::read(reading.get(), &byte, 1) == 1 &&
         take_events(events) == (IN_ACCESS | IN_MODIFY);
}

bool take_edge(const Fd& events) {
  epoll_event edge{};
  return ::epoll_wait(events.get(), &edge, 1, 0) > 0;
}

// epoll forgets data that was read before it is asked, unless the socket is ready in some other way. One that
// has room for output is, so each arrival leaves an edge.
Fd watch_socket(int descriptor) {
  Fd events(::epoll_create1(EPOLL_CLOEXEC));
  epoll_event wanted{.events = EPOLLIN | EPOLLOUT | EPOLLET};
  if (::epoll_ctl(events.get(), EPOLL_CTL_ADD, descriptor, &wanted) != 0 || !take_edge(events))
    events.close();
  return events;
}

}  // namespace

InputWatch::InputWatch(const Words& command) {
  const std::vector<int> inherited = take_stock_of_descriptors();
  watch(STDIN_FILENO);
  for (const int descriptor : inherited) watch(descriptor);
  for (const auto& word : command | std::views::drop(1)) {
    const std::string path = word.substr(word.find('=') + 1);
    struct stat file{};
    const bool is_inherited = path.starts_with("/dev/") || path.starts_with("/proc/self/");
    if (!is_inherited && ::stat(path.c_str(), &file) == 0 && S_ISFIFO(file.st_mode))
      streams_.push_back({.name = {.path = path}, .events = watch_pipe(path)});
  }
}

void InputWatch::watch(int descriptor) {
  struct stat file{};
  if (::fstat(descriptor, &file) != 0 || (::fcntl(descriptor, F_GETFL) & O_ACCMODE) == O_WRONLY) return;
  if (S_ISREG(file.st_mode)) places_.emplace_back(descriptor, ::lseek(descriptor, 0, SEEK_CUR));
  if (!S_ISFIFO(file.st_mode) && !S_ISSOCK(file.st_mode)) return;
  Stream stream{.name = {descriptor}, .is_socket = S_ISSOCK(file.st_mode)};
  if (stream.is_socket) {
    stream.events = watch_socket(descriptor);
  } else if (kernel_reports_pipes()) {
    stream.events = watch_pipe(path_of(descriptor));
  }
  stream.closed_at_start = is_closed(descriptor);
  stream.waiting_at_start = waiting_in(descriptor);
  streams_.push_back(std::move(stream));
}

void InputWatch::Stream::catch_up() {
  if (!events) return;
  if (is_socket) {
    was_written = take_edge(events) || was_written;
    return;
  }
  const std::uint32_t seen = take_events(events);
  was_read = was_read || (seen & (IN_ACCESS | IN_Q_OVERFLOW)) != 0;
  was_written = was_written || (seen & IN_MODIFY) != 0;
}

bool InputWatch::Stream::is_unread() const {
  const int waiting = waiting_in(name.descriptor);
  if (was_read) return false;
  const bool nothing_came = events ? !was_written : closed_at_start;
  if (nothing_came) return waiting == waiting_at_start;
  // A socket does not report reads. Before Linux 6.5 a pipe does not report splice(), which leaves it empty.
  return events && !is_socket && (name.descriptor < 0 || waiting >= std::max(waiting_at_start, 1));
}

std::optional<SpentInput> InputWatch::find_spent() {
  for (Stream& stream : streams_) {
    stream.catch_up();
    if (!stream.is_unread()) return stream.name;
  }
  return std::nullopt;
}

void InputWatch::rewind() const {
  for (const auto& [descriptor, place] : places_) ::lseek(descriptor, place, SEEK_SET);
}

}  // namespace jobmedic
