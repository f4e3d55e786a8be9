#pragma once

// How an attempt stood when its memory ran out, for telling whether a change has done anything.

#include <set>

#include "diagnose/advice/cures.h"

namespace jobmedic {

struct Footprint {
  std::string cause;
  MemoryHog hog = MemoryHog::unknown;
  Count steps = 0;
  Count workers = 0;
  std::vector<Bytes> figures{};       // the sizes in the error
  std::set<std::string> functions{};  // of the job's own, that it was in; empty if not seen
  std::optional<Usage> usage{};
  bool had_a_batch = false;  // it was in a forward or backward pass, or was making a batch
};

// Empty if the attempt did not fail for lack of memory.
std::optional<Footprint> footprint_of(const Diagnosis& diagnosis);

enum class Effect : std::uint8_t {
  moved,
  none_seen,  // a kill at a limit hides how much more the job wanted
  none,
};

Effect effect_of(Remedy remedy, const Footprint& before, const Footprint& after);

}  // namespace jobmedic
