#pragma once

#include "supervise/job/channel.h"
#include "supervise/job/link.h"

namespace jobmedic {

// A process that only copies one channel's bytes to their destination. It waits on nothing of ours,
// and lives for as long as any process of the job can write, even after jobmedic has gone.
// Exit code 0 means that the channel is finished.
struct Relay {
  int pid = -1;
  Link link;
};

// Throws Error.
Relay start_relay(const Channel& channel);

}  // namespace jobmedic
