// Waits on descriptors. Only /proc is consulted: asking a file itself could hang us on a dead disk.

#include <fmt/core.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "base/fd.h"
#include "probe/threads/system_calls.h"
#include "probe/threads/waits.h"

namespace jobmedic {
namespace {

constexpr std::size_t kMostWatched = 256;

struct Watched {
  int descriptor;
  bool writing;
};

Wait wait_on_socket(const Waiter& waiter, const std::string& target) {
  const auto inode = parse_int(target.substr(8, target.size() - 9)).value_or(0);
  const auto socket = waiter.holdings->socket(waiter.key.pid, inode);
  Wait wait{.kind = WaitKind::socket, .object = target, .outside = !socket || socket->peer == 0};
  if (!socket) return wait;
  wait.name = socket->name;
  if (socket->serves) wait.kind = WaitKind::callers;
  if (socket->connecting) wait.kind = WaitKind::connect;
  if (socket->peer != 0) waiter.holdings->add_holders(fmt::format("socket:[{}]", socket->peer), true, wait);
  // A connection may have a timeout of its own, which cannot be seen.
  wait.timed = socket->network;
  return wait;
}

std::vector<Watched> watched_by_poll(const Memory& memory, const BlockedCall& call) {
  std::vector<Watched> watched;
  for (Address i = 0; i < std::min<Address>(call.arguments[1], kMostWatched); ++i) {
    const auto entry = memory.value<pollfd>(call.arguments[0] + i * sizeof(pollfd)).value_or(pollfd{});
    if (entry.fd >= 0) watched.push_back({entry.fd, (entry.events & POLLIN) == 0});
  }
  return watched;
}

std::vector<Watched> watched_by_select(const Memory& memory, const BlockedCall& call) {
  std::vector<Watched> watched;
  const auto count = std::min<std::size_t>(static_cast<unsigned>(call.arguments[0]), FD_SETSIZE);
  for (const bool writing : {false, true}) {
    const auto bits = memory.bytes(call.arguments.at(writing ? 2 : 1), (count + 7) / 8);
    for (std::size_t i = 0; i < count && i / 8 < bits.size(); ++i) {
      if (((static_cast<unsigned char>(bits[i / 8]) >> (i % 8)) & 1U) != 0)
        watched.push_back({static_cast<int>(i), writing});
    }
  }
  return watched;
}

// Lines such as "tfd:  5 events:  19 data: ...".
std::vector<Watched> watched_by_epoll(int pid, Address descriptor) {
  std::vector<Watched> watched;
  const auto text =
      read_file(fmt::format("/proc/{}/fdinfo/{}", pid, static_cast<int>(descriptor))).value_or("");
  for (const auto line : split(text, '\n')) {
    const auto columns = split(line, ' ');
    if (columns.size() > 3 && columns[0] == "tfd:")
      watched.push_back({static_cast<int>(parse_int(columns[1]).value_or(-1)),
                         (parse_hex(columns[3]).value_or(0) & POLLIN) == 0});
  }
  return watched;
}

// For `>&2` a shell puts its standard error in place of its output, which it keeps meanwhile as
// descriptor 10.
std::optional<Stream> stream_of(int pid, const std::string& target) {
  constexpr int kSavedByShell = 10;
  const bool is_output = descriptor_target(pid, STDOUT_FILENO) == target;
  if (descriptor_target(pid, STDERR_FILENO) != target)
    return is_output ? std::optional(Stream::output) : std::nullopt;
  const std::string saved = descriptor_target(pid, kSavedByShell);
  return !is_output || (saved.starts_with("pipe:[") && saved != target) ? Stream::error : Stream::both;
}

// Of the things that one call waits on, the first here says most about the thread.
std::ptrdiff_t rank_of(const Wait& wait) {
  using enum WaitKind;
  static constexpr std::array kOrder{callers, terminal,   input,  connect,
                                     output,  pipe_write, socket, pipe_read};
  return std::ranges::find(kOrder, wait.kind) - kOrder.begin();
}

}  // namespace

Wait decode_descriptor(const Waiter& waiter, int descriptor, bool writing) {
  const auto target = descriptor_target(waiter.key.pid, descriptor);
  Wait wait{.kind = WaitKind::events, .object = target, .outside = true};
  const bool is_path = target.starts_with('/');
  if (is_terminal(target)) {
    wait.kind = writing ? WaitKind::output : WaitKind::terminal;
  } else if (target.starts_with("socket:[")) {
    wait = wait_on_socket(waiter, target);
  } else if (target.starts_with("pipe:[") ||
             (is_path && contains(read_thread_file(waiter.key, "wchan").value_or(""), "pipe"))) {
    // Anyone may open a FIFO.
    wait = {.kind = writing ? WaitKind::pipe_write : WaitKind::pipe_read,
            .object = target,
            .name = is_path ? target : "",
            .outside = is_path};
    waiter.holdings->add_holders(target, !writing, wait);
    if (writing) wait.stream = stream_of(waiter.key.pid, target);
    // A script may have sent a command's output to the script's own standard error.
    const auto stat = wait.stream == Stream::both ? read_thread_stat(waiter.key) : std::nullopt;
    if (stat && stream_of(stat->parent_pid, target) == Stream::error) wait.stream = Stream::error;
  } else if (is_path && !target.starts_with("/dev/")) {
    wait.kind = WaitKind::file;
    wait.name = target;
  }
  if (descriptor <= STDERR_FILENO && wait.outside && wait.peers.empty() && !is_path)
    wait.kind = writing ? WaitKind::output : WaitKind::input;
  return wait;
}

Wait decode_descriptor_set(const Waiter& waiter, const BlockedCall& call) {
  const LiveMemory memory(waiter.key.pid);
  const CallKind kind = type_of_call(call.number).kind;
  std::vector<Watched> watched;
  if (kind == CallKind::poll) watched = watched_by_poll(memory, call);
  if (kind == CallKind::select) watched = watched_by_select(memory, call);
  if (kind == CallKind::epoll) watched = watched_by_epoll(waiter.key.pid, call.arguments[0]);
  // Python slept in an empty select before 3.11.
  if (watched.empty() && kind != CallKind::epoll && decode_timeout(waiter.key.pid, call))
    return {.kind = WaitKind::sleep};

  Wait all{.kind = WaitKind::events};
  bool outside = watched.empty() || watched.size() >= kMostWatched;
  bool timed = false;
  std::vector<int> peers;
  for (const auto& [descriptor, writing] : std::span(watched).first(std::min(watched.size(), kMostWatched))) {
    Wait one = decode_descriptor(waiter, descriptor, writing);
    outside = outside || one.outside;
    timed = timed || one.timed;
    peers.insert(peers.end(), one.peers.begin(), one.peers.end());
    // An event loop keeps a pipe or a pair of sockets only to wake itself.
    const bool wakes_itself =
        kind == CallKind::epoll && one.name.empty() && one.peers == std::vector{waiter.key.pid};
    if (!wakes_itself && rank_of(one) < rank_of(all)) all = std::move(one);
  }
  std::ranges::sort(peers);
  peers.erase(std::ranges::unique(peers).begin(), peers.end());
  all.peers = std::move(peers);
  all.outside = outside;
  all.timed = timed;
  return all;
}

}  // namespace jobmedic
