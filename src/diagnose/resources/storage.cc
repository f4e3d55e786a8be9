// A file system that stopped working under the job. What the job then says is often misleading: a missing
// sample, a truncated checkpoint, or a bus error.

#include <csignal>

#include "catalogue/causes.h"
#include "diagnose/detectors.h"

namespace jobmedic {
namespace {

// The failure lies between two samples, and the job may have met it first.
constexpr Millis kLongestBetweenSamples = 5s;

bool works_again(const Timeline& timeline, const VolumeFailure& failure) {
  return std::ranges::any_of(timeline.samples, [&](const Sample& sample) {
    return sample.time > failure.time &&
           std::ranges::count(sample.volumes, failure.mount, &Volume::mount) > 0;
  });
}

bool is_about_files(const Finding& finding) {
  if (const auto* raised = finding.as<Raised>())
    return is_one_of<std::string_view>(raised->exception.decisive->type,
                                       {"OSError", "IOError", "FileNotFoundError", "ConnectionAbortedError"});
  if (const auto* crashed = finding.as<Crashed>()) return crashed->signal == SIGBUS;
  return has_trait(finding.cause, CauseTrait::of_files);
}

bool led_to(const Finding& failure, const Finding& other) {
  return is_about_files(other) && other.time.value_or(0ms) + kLongestBetweenSamples >= failure.time;
}

}  // namespace

void detect_failed_volume(const Job& job, Findings& found) {
  for (const auto& failure : job.timeline.volume_failures) {
    if (works_again(job.timeline, failure)) continue;
    found.push_back({.job = &job,
                     .cause = cause::kStorage,
                     .certainty = Certainty::likely,
                     .facts = FailedVolume{&failure},
                     .time = failure.time,
                     .told = Told::beside_a_fault,
                     .lies_behind = led_to});
  }
}

}  // namespace jobmedic
