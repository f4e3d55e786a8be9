#pragma once

// What a change of settings or a restart could do about a diagnosis.

#include <vector>

#include "catalogue/remedies.h"
#include "diagnose/diagnosis.h"
#include "diagnose/job/settings.h"

namespace jobmedic {

// The part of a job that a cure is applied to.
struct Patient {
  const ProcessSeen* program = nullptr;  // the culprit, or the program that it is a worker of
  Count workers = 0;                     // of its largest pool
  bool has_loaders = false;              // the job uses PyTorch or Paddle, whose data loaders can be reached
  bool has_joblib = false;
  bool is_server = false;
  std::optional<Phase> phase{};
  bool was_evaluating = false;
  std::span<const Frame> stack{};  // where it failed, or was last seen
  const KnownTrainer* trainer = nullptr;

  // While it loads data or starts workers, it may be making one.
  [[nodiscard]] bool had_no_batch() const {
    return phase && !was_evaluating && is_one_of(*phase, {Phase::building, Phase::saving});
  }
};

// The result points into the timeline.
Patient patient_of(const Diagnosis& diagnosis);

struct BatchFlags {
  const ProcessSeen* bearer = nullptr;
  std::vector<Setting> likeliest{};  // to have filled the memory; more than one is an ambiguity
};

BatchFlags batch_flags(const Timeline& timeline, const Patient& patient);

// Best first. Empty for what another run cannot fix, such as bad data, a bug or NaN.
std::vector<Cure> cures_for(const Diagnosis& diagnosis);

// Whether the job has the setting that this cure changes, in a place that can be reached.
bool can_reach(const Timeline& timeline, const Patient& patient, const Cure& cure);

}  // namespace jobmedic
