#pragma once

// Which limit it was, who held the memory, and how it came to that.

#include "diagnose/job/death.h"
#include "diagnose/memory/growth.h"
#include "diagnose/memory/leak.h"

namespace jobmedic {

enum class Holder : std::uint8_t { victim, workers, several, shared_memory, others };

struct MemoryShares {
  Holder main = Holder::victim;
  Count workers = 0;
  Bytes by_workers = 0;
  Bytes by_others = 0;
};

// Why memory ran out, as far as that decides what to change.
enum class MemoryHog : std::uint8_t { unknown, program, workers, leak, files, others };

struct MemoryShortage {
  enum class Sign : std::uint8_t {
    killed,
    lost,  // with the whole container, and us
    refused,
    refused_by_ulimit,
    one_request,  // was refused while there was room for the usual ones
  };

  Sign sign = Sign::killed;
  const Sample* sample = nullptr;
  const MemoryPool* pool = nullptr;  // null if none could be read
  MemoryShares shares{};
  std::optional<MemoryHistory> history{};
  Millis born{};  // the program whose history that is
  MemoryHog hog = MemoryHog::unknown;
  std::optional<Leak> leak{};
};

// Before watching began.
struct KilledEarlier {
  Count oom_kills = 0;
  const MemoryPool* pool = nullptr;
};

MemoryShortage measure_shortage(const Timeline& timeline, const Death& death, MemoryShortage::Sign sign);

// For an allocation that failed.
MemoryShortage measure_refusal(const Timeline& timeline, const Death& death);

KilledEarlier measure_earlier_kill(const Timeline& timeline, const Death& death);

}  // namespace jobmedic
