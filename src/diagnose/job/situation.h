#pragma once

// What a job was doing when it failed.

#include "catalogue/remedies.h"
#include "diagnose/finding.h"

namespace jobmedic {

inline constexpr std::uint64_t kLowestMappable = 64 * kKiB;

struct Situation {
  std::optional<Phase> phase;
  Millis since{};
  Millis time{};
  std::span<const Frame> stack{};  // of the culprit, if it was seen
  const Frame* frame = nullptr;    // that shows the phase
  std::string_view advice{};       // of that frame's rule
  std::optional<Step> counter{};   // the phase's own, unless it is training
  const KnownTrainer* trainer = nullptr;

  // Whether it was between batches, or before any.
  [[nodiscard]] bool is_without_batch() const {
    return phase && !is_one_of(*phase, {Phase::training, Phase::evaluating, Phase::serving});
  }
};

// The result points into the finding and its timeline.
Situation situation_of(const Finding& finding);

bool has_joblib_workers(const Timeline& timeline);

// Under `ulimit -v` an allocation fails, and code that does not check then follows the null pointer.
bool may_have_failed_to_allocate(const Death& death);

}  // namespace jobmedic
