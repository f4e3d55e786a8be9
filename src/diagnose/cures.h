#pragma once

// What a change of settings or a restart could do about a verdict.

#include <array>
#include <vector>

#include "diagnose/settings.h"
#include "record/timeline.h"
#include "record/verdict.h"

namespace jobmedic {

enum class Remedy : std::uint8_t { workers, pinning, batch, allocator, descriptors, threads, restart };

constexpr auto names_of(Remedy /*tag*/) {
  return std::array{"workers", "pinning", "batch", "allocator", "descriptors", "threads", "restart"};
}

struct Cure {
  Remedy remedy = Remedy::restart;
  bool no_workers = false;  // one worker would fail as many do
  Words variables{};        // NAME=VALUE
  Millis wait{};            // for whatever was in the way to pass
};

// It works out its steps and its schedule from a batch size of its own. With a loader changed behind its
// back, it would train on a part of the data and call that done.
struct CountingTrainer {
  const char* mark;  // part of the path of its source
  const char* name;
  const char* batch;
  const char* evaluation_batch;
  const char* accumulation;
};

// Null if the file is no such trainer's.
const CountingTrainer* counting_trainer_in(std::string_view file);

// The part of a job that a cure is applied to.
struct Patient {
  const ProcessSeen* program = nullptr;  // the culprit, or the program that it is a worker of
  Count workers = 0;                     // of its largest pool
  bool has_loaders = false;              // the job uses PyTorch or Paddle, whose data loaders can be reached
  bool is_server = false;
  bool was_evaluating = false;
  std::span<const Frame> stack{};  // where it failed, or was last seen
  const CountingTrainer* trainer = nullptr;
};

// The result points into the timeline.
Patient patient_of(const Timeline& timeline, const Verdict& verdict);

struct BatchFlags {
  const ProcessSeen* bearer = nullptr;
  std::vector<Setting> likeliest{};  // to have filled the memory; more than one is an ambiguity
};

BatchFlags batch_flags(const Timeline& timeline, const Patient& patient);

// Best first. Empty for what another run cannot fix, such as bad data, a bug or NaN.
std::vector<Cure> cures_for(const Timeline& timeline, const Verdict& verdict);

// Whether the job has the setting that this cure changes, in a place that can be reached.
bool can_reach(const Timeline& timeline, const Patient& patient, const Cure& cure);

}  // namespace jobmedic
