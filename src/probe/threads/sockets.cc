#include "probe/threads/sockets.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <array>
#include <map>

#include "base/fd.h"
#include "base/raw_bytes.h"

namespace jobmedic {
namespace {

std::string format_endpoint(std::string_view address, unsigned port) {
  constexpr std::string_view kMappedIpv4("\0\0\0\0\0\0\0\0\0\0\xFF\xFF", 12);
  if (address.starts_with(kMappedIpv4)) address.remove_prefix(kMappedIpv4.size());
  const auto padded = read_as<in6_addr>(address);
  std::array<char, INET6_ADDRSTRLEN> text{};
  const bool short_form = address.size() == sizeof(in_addr);
  ::inet_ntop(short_form ? AF_INET : AF_INET6, &padded, text.data(), text.size());
  return short_form ? fmt::format("{}:{}", text.data(), port) : fmt::format("[{}]:{}", text.data(), port);
}

// "0100007F:1F90": each 32 bits of the address as this machine stores them, then the port.
std::string parse_endpoint(std::string_view text) {
  const auto colon = std::min(text.find(':'), text.size() - 1);
  std::string address;
  for (std::size_t at = 0; at + 8 <= colon; at += 8) {
    const auto word = static_cast<std::uint32_t>(parse_hex(text.substr(at, 8)).value_or(0));
    address.append(reinterpret_cast<const char*>(&word), sizeof word);
  }
  return format_endpoint(address, static_cast<unsigned>(parse_hex(text.substr(colon + 1)).value_or(0)));
}

std::string port_of(const std::string& endpoint) { return endpoint.substr(endpoint.rfind(':')); }

}  // namespace

std::vector<Socket> parse_tcp_sockets(std::string_view text) {
  std::vector<std::pair<Socket, std::string>> rows;  // each with its local address
  std::map<std::pair<std::string, std::string>, Count> by_ends;
  std::map<std::string, Count> listeners;
  for (const auto line : split(text, '\n')) {
    const auto columns = split(line, ' ');
    const auto inode = columns.size() > 9 ? parse_int(columns[9]) : std::nullopt;
    if (!inode || *inode == 0) continue;
    const auto state = parse_hex(columns[3]);
    const auto local = parse_endpoint(columns[1]);
    const Socket socket{.inode = *inode,
                        .name = state == TCP_LISTEN ? local : parse_endpoint(columns[2]),
                        .connecting = state == TCP_SYN_SENT,
                        .network = true};
    if (state == TCP_LISTEN) listeners[port_of(local)] = *inode;
    by_ends[{local, socket.name}] = *inode;
    rows.emplace_back(socket, local);
  }
  std::vector<Socket> sockets;
  for (auto& [socket, local] : rows) {
    socket.serves = listeners.contains(port_of(local));
    const bool loops_back =
        socket.name.substr(0, socket.name.rfind(':')) == local.substr(0, local.rfind(':'));
    if (const auto other = by_ends.find({socket.name, local});
        other != by_ends.end() && socket.name != local) {
      socket.peer = other->second;
    } else if (loops_back && !socket.serves && listeners.contains(port_of(socket.name))) {
      socket.peer = listeners[port_of(socket.name)];  // not accepted yet
    }
    sockets.push_back(std::move(socket));
  }
  return sockets;
}

std::optional<Socket> find_unix_socket(Count inode) {
  struct {
    nlmsghdr header;
    unix_diag_req body;
  } const request{.header = {.nlmsg_len = sizeof request,
                             .nlmsg_type = SOCK_DIAG_BY_FAMILY,
                             .nlmsg_flags = NLM_F_REQUEST},
                  .body = {.sdiag_family = AF_UNIX,
                           .udiag_states = ~0U,
                           .udiag_ino = static_cast<std::uint32_t>(inode),
                           .udiag_show = UDIAG_SHOW_NAME | UDIAG_SHOW_PEER,
                           .udiag_cookie = {~0U, ~0U}}};
  const Fd kernel(::socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_SOCK_DIAG));
  std::array<char, 1024> buffer{};
  if (!kernel || ::send(kernel.get(), &request, sizeof request, 0) < 0) return std::nullopt;
  const auto got = ::recv(kernel.get(), buffer.data(), buffer.size(), 0);
  std::string_view reply(buffer.data(), static_cast<std::size_t>(std::max<ssize_t>(got, 0)));
  if (reply.size() < sizeof(nlmsghdr) + sizeof(unix_diag_msg) ||
      read_as<nlmsghdr>(reply).nlmsg_type != SOCK_DIAG_BY_FAMILY)
    return std::nullopt;
  reply.remove_prefix(sizeof(nlmsghdr));
  Socket socket{.inode = inode, .serves = read_as<unix_diag_msg>(reply).udiag_state == TCP_LISTEN};
  for (reply.remove_prefix(sizeof(unix_diag_msg)); reply.size() >= sizeof(rtattr);) {
    const auto attribute = read_as<rtattr>(reply);
    const std::size_t length = std::max<std::size_t>(attribute.rta_len, sizeof attribute);
    const auto value = reply.substr(sizeof attribute, length - sizeof attribute);
    if (attribute.rta_type == UNIX_DIAG_PEER) socket.peer = read_as<std::uint32_t>(value);
    if (attribute.rta_type == UNIX_DIAG_NAME) {
      socket.name = printable(value.substr(0, value.find('\0', 1)));
      socket.serves = true;  // only a server's ends have a name
    }
    reply.remove_prefix(std::min<std::size_t>(RTA_ALIGN(length), reply.size()));
  }
  return socket;
}

std::string format_socket_address(std::string_view bytes) {
  const auto family = read_as<sa_family_t>(bytes);
  const unsigned port = ntohs(read_as<sockaddr_in>(bytes).sin_port);
  if (family == AF_INET && bytes.size() >= 8) return format_endpoint(bytes.substr(4, 4), port);
  if (family == AF_INET6 && bytes.size() >= 24) return format_endpoint(bytes.substr(8, 16), port);
  return family == AF_UNIX && bytes.size() > 2 ? printable(bytes.substr(2, bytes.find('\0', 3) - 2)) : "";
}

}  // namespace jobmedic
