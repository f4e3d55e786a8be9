#pragma once

#include <csignal>

#include "record/events.h"
#include "stacks/raw_stacks.h"

namespace jobmedic {

// What the kernel said of a signal to a thread, without its process. `pid` is as that process knows itself.
Crash describe_signal(const siginfo_t& signal, int pid, int tid);

// The same, and what lies at the fault's address.
Crash describe_signal(const siginfo_t& signal, int pid, int tid, const Registers& registers,
                      const Memory& memory, const Mappings& mappings);

}  // namespace jobmedic
