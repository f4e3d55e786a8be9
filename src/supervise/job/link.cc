#include "supervise/job/link.h"

#include <fcntl.h>
#include <sys/socket.h>

#include <array>

#include "base/error.h"

namespace jobmedic {

std::pair<Link, Link> Link::pair() {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends.data()) != 0) {
    throw_errno("cannot create a socket");
  }
  std::pair<Link, Link> links;
  links.first.socket_ = Fd(ends[0]);
  links.second.socket_ = Fd(ends[1]);
  return links;
}

Link Link::copy() const {
  Link other;
  other.socket_ = Fd(::fcntl(socket_.get(), F_DUPFD_CLOEXEC, 0));
  return other;
}

bool Link::send(const Packet& packet) const {
  return ::send(socket_.get(), &packet, sizeof packet, MSG_NOSIGNAL) > 0;
}

std::optional<Packet> Link::receive() {
  Packet packet{};
  auto got = ::recv(socket_.get(), &packet, sizeof packet, 0);
  // A peer that dies with packets unread causes one reset, ahead of what it had sent.
  if (got < 0 && errno == ECONNRESET) got = ::recv(socket_.get(), &packet, sizeof packet, 0);
  if (got == sizeof packet) return packet;
  if (got >= 0 || (errno != EAGAIN && errno != EINTR)) close();
  return std::nullopt;
}

}  // namespace jobmedic
