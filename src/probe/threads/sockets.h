#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "record/frames.h"

namespace jobmedic {

struct Socket {
  Count inode = 0;
  std::string name;     // the address that matters: the other end's, or its own if it listens
  Count peer = 0;       // the other end's inode, if that is on this machine
  bool serves = false;  // it listens, or was accepted from one that does
  bool connecting = false;
  bool network = false;
};

// The text of /proc/net/tcp and tcp6 together.
std::vector<Socket> parse_tcp_sockets(std::string_view text);

// Asks the kernel, which may have been built without the answer.
std::optional<Socket> find_unix_socket(Count inode);

// A struct sockaddr as "10.0.0.1:80" or a path.
std::string format_socket_address(std::string_view bytes);

}  // namespace jobmedic
