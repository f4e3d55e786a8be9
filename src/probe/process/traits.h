#pragma once

// What a process has loaded, listens on and writes.

#include <string_view>
#include <vector>

#include "probe/threads/holdings.h"
#include "record/events.h"

namespace jobmedic {

// Python, frameworks and CUDA libraries, going by the files that are mapped.
std::vector<Trait> software_in(const Mappings& mappings, ProcessId id);

// Whether a file of this name, in these folders, is likely to hold a model's saved state.
bool looks_like_checkpoint(std::string_view path);

// Whether neither LD_PRELOAD nor PYTHONPATH would come down to it from this process.
bool is_sealed_off(int pid);

// Finds listening sockets, and files being written. The socket tables are slow to read, so they are
// read only when the sockets have changed.
class DescriptorWatch {
 public:
  std::vector<Trait> look(const Subject& subject, bool for_listeners);

 private:
  struct Seen {
    Words sockets;
    Count looks = 0;
  };

  std::map<ProcessId, Seen> known_sockets_;
};

}  // namespace jobmedic
