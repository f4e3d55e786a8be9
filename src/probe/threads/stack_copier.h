#pragma once

#include <map>
#include <optional>

#include "stacks/raw_stacks.h"

namespace jobmedic {

// Copies the stack of each blocked thread, without stopping it. `stopped` gives the copies already made of
// threads that ptrace held. At most `allowance` bytes are taken, and it is lowered by as many.
RawProcess copy_stacks(int pid, PythonReader* python, std::map<int, RawThread> stopped, Bytes& allowance);

// The kernel's register set of a thread in a ptrace stop; empty if it is in none.
std::vector<Address> read_register_set(int tid);

}  // namespace jobmedic
