#include "supervise/job/relay.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <array>
#include <thread>

#include "base/clock.h"
#include "base/error.h"
#include "supervise/helpers/own_process.h"

namespace jobmedic {
namespace {

// More than a pipe can hold. A process that the job left behind may never stop writing.
constexpr Bytes kMostToDrain = 1 * kMiB;
constexpr Bytes kSmallRead = 16 * kKiB;
constexpr auto kGather = 50us;

// Out of the job's process group, so that a signal to the group leaves its last output to be delivered.
void detach_keeping(std::initializer_list<int> descriptors) {
  ::setsid();
  for (const int fd : open_descriptors()) {
    if (!is_one_of(fd, descriptors)) ::close(fd);
  }
}

// Waking for each line of a fast writer costs both of us more than letting a few gather.
void gather_after_small_read(Stopwatch& since_last) {
  if (std::exchange(since_last, {}).elapsed() < 1ms) std::this_thread::sleep_for(kGather);
}

// A job that is about to end on one writes little at a time.
void ring_at_traceback(const Channel& channel, std::string_view output) {
  if (std::ssize(output) < kSmallRead && contains(output, "Traceback ("))
    ::eventfd_write(channel.bell.get(), 1);
}

int copy_output(const Channel& channel, Link& front) {
  const int source = channel.relay_end.get();
  const int destination = channel.destination();
  detach_keeping({source, destination, front.descriptor(), channel.bell.get()});
  Stopwatch last_small_read;
  for (Bytes to_drain = 0;;) {
    std::array<pollfd, 3> watched{
        {{source, POLLIN, 0}, {front.descriptor(), POLLIN, 0}, {destination, 0, 0}}};
    ::poll(watched.data(), watched.size(), to_drain > 0 ? 0 : -1);
    // With the reader gone, the job must get the SIGPIPE or EIO that it would get without us.
    if (watched[2].revents != 0) return 0;
    if (watched[1].revents != 0 && front.receive()) to_drain = kMostToDrain;

    const auto space = channel.ring->space();
    const auto got = ::read(source, space.data(), space.size());
    if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR)) return 0;
    if (got > 0) {
      channel.ring->publish(static_cast<std::size_t>(got));
      ring_at_traceback(channel, {space.data(), static_cast<std::size_t>(got)});
      if (!write_all(destination, {space.data(), static_cast<std::size_t>(got)})) return 0;
    }
    if (got > 0 && got < kSmallRead && !channel.is_terminal) gather_after_small_read(last_small_read);
    if (to_drain > 0) {
      to_drain = got > 0 ? to_drain - got : 0;
      if (to_drain <= 0) front.send({.kind = Packet::Kind::drained});
    }
  }
}

}  // namespace

Relay start_relay(const Channel& channel) {
  auto ends = Link::pair();
  const int pid = fork_helper("jm-relay", "", [&] { return copy_output(channel, ends.second); });
  if (pid < 0) throw_errno("cannot start a process for the job's output");
  return {.pid = pid, .link = std::move(ends.first)};
}

}  // namespace jobmedic
