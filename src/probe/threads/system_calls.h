#pragma once

// What kind of thing each system call does, on this architecture.

#include <cstddef>
#include <cstdint>
#include <optional>

namespace jobmedic {

enum class CallKind : std::uint8_t {
  other,
  futex,
  sleep,
  signal,
  child,
  read,
  write,
  accept,
  connect,
  poll,
  select,
  epoll,
  file_lock,
  open,
  path,        // anything else that names a file
  descriptor,  // anything else on an open file
  send_signal,
};

struct CallType {
  CallKind kind = CallKind::other;
  std::size_t subject = 0;               // which argument is the path, the descriptor or the pid
  std::optional<std::size_t> timeout{};  // which points at a timespec or timeval
  bool in_millis = false;                // that argument is a number of milliseconds
};

CallType type_of_call(long number);

}  // namespace jobmedic
