#include "probe/threads/waits.h"

#include <fmt/core.h>
#include <linux/futex.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <ctime>

#include "base/fd.h"
#include "probe/threads/system_calls.h"

namespace jobmedic {
namespace {

constexpr std::size_t kLongestPath = 300;
constexpr std::int64_t kLongestTimeout = 1'000'000'000;  // seconds; more would overflow

int as_int(Address argument) { return static_cast<int>(argument); }

std::string kernel_function(const Waiter& waiter) {
  return read_thread_file(waiter.key, "wchan").value_or("");
}

Wait wait_for_child(const Waiter& waiter, const BlockedCall& call, std::size_t subject) {
  Wait wait{.kind = WaitKind::child};
  const int pid = as_int(call.arguments.at(subject));
  if (pid > 0 && !waiter.threads->is_in_container() &&
      (call.number == SYS_wait4 || call.arguments[0] == P_PID)) {
    waiter.holdings->add_process(pid, wait);
  } else {
    waiter.holdings->add_children(waiter.key.pid, wait);
  }
  return wait;
}

// In /proc/locks a waiter's line has an arrow, and the same number as the holder's.
Wait wait_for_file_lock(const Waiter& waiter, int descriptor) {
  Wait wait{.kind = WaitKind::file_lock, .name = descriptor_target(waiter.key.pid, descriptor)};
  wait.object = wait.name;
  const auto table = read_file("/proc/locks", 4 * kMiB).value_or("");
  std::optional<Count> holder;
  for (const auto line : split(table, '\n')) {
    const auto columns = split(line, ' ');
    if (columns.size() < 7) continue;
    if (columns[1] != "->") holder = parse_int(columns[4]);
    if (columns[1] == "->" && parse_int(columns[5]) == waiter.key.pid && holder > 0)
      wait.owner = as_int(static_cast<Address>(holder.value_or(0)));
  }
  waiter.holdings->add_process(wait.owner.value_or(0), wait);
  // A lock taken with flock lasts while any copy of its descriptor is open.
  if (wait.outside) waiter.holdings->add_holders(wait.object, true, wait);
  return wait;
}

Wait wait_on_path(const Waiter& waiter, const BlockedCall& call, const CallType& type) {
  Wait wait{.kind = WaitKind::file,
            .name = LiveMemory(waiter.key.pid).text(call.arguments.at(type.subject)),
            .outside = true};
  const auto function = kernel_function(waiter);
  if (type.kind == CallKind::open &&
      (contains(function, "partner") || contains(function, "fifo") || contains(function, "pipe")))
    wait.kind = WaitKind::fifo_open;
  wait.object = wait.name;
  return wait;
}

Wait decode(const Waiter& waiter, const BlockedCall& call) {
  const CallType type = type_of_call(call.number);
  const int descriptor = as_int(call.arguments[0]);
  Wait wait{.kind = waiter.state == 'D' ? WaitKind::file : WaitKind::unknown, .outside = true};
  switch (type.kind) {
    case CallKind::futex: return decode_futex(waiter, call);
    case CallKind::sleep: return {.kind = WaitKind::sleep};
    case CallKind::child: return wait_for_child(waiter, call, type.subject);
    case CallKind::read:
    case CallKind::accept:
    case CallKind::descriptor: return decode_descriptor(waiter, descriptor, false);
    case CallKind::write: return decode_descriptor(waiter, descriptor, true);
    case CallKind::poll:
    case CallKind::select:
    case CallKind::epoll: return decode_descriptor_set(waiter, call);
    case CallKind::file_lock: return wait_for_file_lock(waiter, descriptor);
    case CallKind::open:
    case CallKind::path: return wait_on_path(waiter, call, type);
    case CallKind::connect:
      wait.kind = WaitKind::connect;
      wait.name = format_socket_address(
          LiveMemory(waiter.key.pid)
              .bytes(call.arguments[1], std::min(call.arguments[2], sizeof(sockaddr_storage))));
      return wait;
    case CallKind::signal:
      // This is how dash and timeout wait for their children.
      waiter.holdings->add_children(waiter.key.pid, wait);
      wait.kind = wait.peers.empty() ? WaitKind::signal : WaitKind::child;
      return wait;
    case CallKind::send_signal:
    case CallKind::other: break;
  }
  // A sleep or a timed wait that a stop has interrupted.
  wait.timed = call.number == SYS_restart_syscall;
  if (wait.timed && contains(kernel_function(waiter), "nanosleep"))
    wait = {.kind = WaitKind::sleep, .timed = true};
  return wait;
}

// The clock that the call's timeout is a time of, if it is one.
std::optional<clockid_t> deadline_clock(const BlockedCall& call) {
  const int option = as_int(call.arguments[1]);
  if (call.number == SYS_clock_nanosleep && option == TIMER_ABSTIME) return as_int(call.arguments[0]);
  if (call.number != SYS_futex || (option & FUTEX_CMD_MASK) == FUTEX_WAIT) return std::nullopt;
  return (option & FUTEX_CLOCK_REALTIME) != 0 ? CLOCK_REALTIME : CLOCK_MONOTONIC;
}

Millis to_millis(const timespec& time) {
  return std::chrono::seconds(std::clamp<std::int64_t>(time.tv_sec, 0, 4 * kLongestTimeout)) +
         Millis(time.tv_nsec / 1'000'000 % 1000);
}

}  // namespace

Wait decode_wait(const Waiter& waiter, const BlockedCall& call) {
  Wait wait = decode(waiter, call);
  // Waiting for the GIL has a timeout only so that the waiter can ask for it again.
  wait.timed = wait.timed || (wait.kind != WaitKind::gil && decode_timeout(waiter.key.pid, call));
  wait.name = shorten(printable(wait.name), kLongestPath);
  wait.object = printable(wait.object);
  return wait;
}

std::optional<Timeout> decode_timeout(int pid, const BlockedCall& call) {
  const CallType type = type_of_call(call.number);
  if (!type.timeout) return std::nullopt;
  const Address argument = call.arguments.at(*type.timeout);
  if (type.in_millis)
    return as_int(argument) < 0 ? std::nullopt : std::optional(Timeout{Millis(as_int(argument))});
  if (argument == 0) return std::nullopt;
  // The microseconds of select's timeval pass for nanoseconds, which only makes the timeout seem sooner.
  const Millis time = to_millis(LiveMemory(pid).value<timespec>(argument).value_or(timespec{}));
  const auto clock = deadline_clock(call);
  timespec now{};
  if (!clock || ::clock_gettime(*clock, &now) != 0) return Timeout{clock ? 0ms : time};
  return Timeout{time - to_millis(now), true};
}

Wait guess_wait(const Waiter& waiter) {
  static constexpr std::array<std::pair<std::string_view, WaitKind>, 12> kSigns{
      {{"futex", WaitKind::condition},
       {"nanosleep", WaitKind::sleep},
       {"do_wait", WaitKind::child},
       {"pipe_read", WaitKind::pipe_read},
       {"pipe_write", WaitKind::pipe_write},
       {"partner", WaitKind::fifo_open},
       {"accept", WaitKind::callers},
       {"sk_wait", WaitKind::socket},
       {"unix_stream", WaitKind::socket},
       {"lock_inode_wait", WaitKind::file_lock},
       {"poll", WaitKind::events},
       {"select", WaitKind::events}}};
  const auto function = kernel_function(waiter);
  Wait wait{.kind = waiter.state == 'D' ? WaitKind::file : WaitKind::unknown, .outside = true};
  const auto sign =
      std::ranges::find_if(kSigns, [&](const auto& entry) { return contains(function, entry.first); });
  if (sign != kSigns.end()) wait.kind = sign->second;
  wait.timed = wait.kind == WaitKind::sleep;
  if (wait.kind == WaitKind::child) waiter.holdings->add_children(waiter.key.pid, wait);
  return wait;
}

}  // namespace jobmedic
