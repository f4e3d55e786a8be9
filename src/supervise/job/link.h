#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "base/fd.h"

namespace jobmedic {

struct Packet {
  enum class Kind : std::uint8_t {
    started,      // keeper to front: `value` is the job's pid
    not_started,  // keeper to front: `value` is the errno of exec, or minus that of fork
    status,       // keeper to front: the job stopped, continued or ended; `value` is the wait status
    fault,        // keeper to front: verdict.json names one, and the job goes on
    settle,       // front to keeper: the job has ended with the wait status in `value`; answer when ...
    settled,      // keeper to front: ... nothing that is left of it is still acting on a signal
    signal,       // front to keeper: `value` was sent to jobmedic
    finish,       // front to keeper: all output is in, write the verdict
    drain,        // front to relay: answer once what is waiting has been passed on
    drained,      // relay to front
  };
  Kind kind = Kind::started;
  int value = 0;
  int sender_pid = 0;
  bool from_kernel = false;
};

// A socket between two of our processes. Neither sending nor receiving ever waits.
class Link {
 public:
  // Throws Error.
  static std::pair<Link, Link> pair();

  [[nodiscard]] int descriptor() const { return socket_.get(); }
  [[nodiscard]] bool is_open() const { return static_cast<bool>(socket_); }
  void close() { socket_.close(); }

  // For another thread to send on.
  [[nodiscard]] Link copy() const;

  bool send(const Packet& packet) const;  // NOLINT(*-nodiscard): a dead peer is usually noticed elsewhere

  // Closes this end once the other is gone.
  std::optional<Packet> receive();

 private:
  Fd socket_;
};

}  // namespace jobmedic
