#pragma once

// The memory that a group of processes holds, with shared pages counted once and files' pages not at all.
// It reads smaps, which can stall a process for a moment, so it is only for jobs that are run to be measured.

#include <map>
#include <string_view>
#include <vector>

#include "base/units.h"

namespace jobmedic {

struct Sharing {
  Bytes counted_twice = 0;  // of its anonymous memory: the shares of other processes
  Bytes shared_memory = 0;  // its own share
};

// From smaps_rollup, or before Linux 5.3 from smaps.
Sharing parse_sharing(std::string_view smaps);

class MemoryMeter {
 public:
  MemoryMeter();

  // Slow. Needed whenever the processes change, and now and then.
  void follow(const std::vector<int>& pids);

  struct Reading {
    Bytes now = 0;
    Bytes highest = 0;  // since the last reading
  };

  Reading read();

 private:
  struct Known {
    Bytes high_water = -1;
    Bytes from_files = 0;
  };

  std::map<int, Known> processes_;
  Sharing sharing_;
  Bytes in_shm_at_start_;
};

}  // namespace jobmedic
