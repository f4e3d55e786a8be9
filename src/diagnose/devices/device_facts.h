#pragma once

#include "catalogue/xids.h"
#include "diagnose/job/job_gpus.h"
#include "diagnose/memory/leak.h"

namespace jobmedic {

// The arithmetic in an out-of-memory message.
struct AllocatorAccount {
  enum class Outcome : std::uint8_t {
    beyond_device,
    held_by_others,
    in_pieces,
    held_by_job,
    too_little_free
  };

  Outcome outcome = Outcome::too_little_free;
  Bytes requested = 0;
  Bytes total = 0;
  Bytes free = 0;
  Bytes size = 0;  // of what the outcome blames
};

struct DeviceMemory {
  std::optional<AllocatorAccount> account{};

  // What the driver saw.
  std::optional<GpuUse> peak{};
  std::optional<GpuUse> level{};  // that the job had kept to before a sudden rise
  bool crowded = false;           // by other programs

  std::optional<Leak> leak{};  // over the steps
};

struct DeviceFault {
  Count index = 0;
  const Xid* xid = nullptr;
  bool lost = false;  // without an Xid, it is this or an ECC error
};

struct DeviceHeat {
  Count index = 0;
  Count celsius = 0;
  bool throttled = false;
};

}  // namespace jobmedic
