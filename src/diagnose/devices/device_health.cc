#include <map>

#include "catalogue/causes.h"
#include "diagnose/detectors.h"
#include "diagnose/job/recovery.h"

namespace jobmedic {
namespace {

constexpr Count kHot = 83;  // where data-centre cards begin to slow themselves down
constexpr Millis kLongThrottling = 30s;
constexpr std::size_t kMostHotInALog = 2;

struct Strike {
  DeviceFault fault;
  Millis time{};
};

// The first sign that one of the job's devices has failed.
std::optional<Strike> find_strike(const Timeline& timeline) {
  for (const Xid& xid : timeline.xids) {
    const XidClass* known = class_of_xid(xid.number);
    if (known != nullptr && known->broken && is_the_jobs_device(timeline, xid.index, xid.time))
      return Strike{{xid.index, &xid}, xid.time};
  }
  for (std::size_t i = 1; i < timeline.gpu_samples.size(); ++i) {
    const GpuSample& sample = timeline.gpu_samples[i];
    const auto& before = timeline.gpu_samples[i - 1].devices;
    for (std::size_t place = 0; place < std::min(before.size(), sample.devices.size()); ++place) {
      const Gpu& gpu = sample.devices[place];
      const bool lost = gpu.lost && !before[place].lost;
      const bool corrupt = before[place].ecc_errors && gpu.ecc_errors > before[place].ecc_errors;
      if ((lost || corrupt) && is_the_jobs_device(timeline, gpu.index, sample.time))
        return Strike{{.index = gpu.index, .lost = lost}, sample.time};
    }
  }
  return std::nullopt;
}

Finding heat_finding(const Job& job, const Gpu& gpu, bool throttled, Millis time) {
  // Heat alone is worth a word only beside a fault, but a device that has been slowed for long always is.
  return {.job = &job,
          .facts = DeviceHeat{gpu.index, gpu.celsius.value_or(0), throttled},
          .time = time,
          .told = throttled ? Told::always : Told::beside_a_fault};
}

std::optional<Finding> find_measured_heat(const Job& job) {
  std::map<Count, Millis> slowed_since;
  std::optional<Finding> hot;
  for (const auto& sample : job.timeline.gpu_samples) {
    if (std::ranges::none_of(sample.devices,
                             [](const Gpu& gpu) { return gpu.throttled || gpu.celsius >= kHot; })) {
      slowed_since.clear();
      continue;
    }
    for (const auto& use : devices_in_use(job.timeline, sample)) {
      if (use.gpu->celsius >= kHot) hot = heat_finding(job, *use.gpu, false, sample.time);
      if (!use.gpu->throttled) {
        slowed_since.erase(use.gpu->index);
      } else if (const Millis since = slowed_since.try_emplace(use.gpu->index, sample.time).first->second;
                 sample.time - since >= kLongThrottling) {
        return heat_finding(job, *use.gpu, true, since);
      }
    }
  }
  return hot;
}

}  // namespace

void detect_device_fault(const Job& job, Findings& found) {
  const Timeline& timeline = job.timeline;
  const auto strike = find_strike(timeline);
  if (!strike) return;
  found.push_back({.job = &job,
                   .cause = cause::kGpuHardware,
                   .facts = strike->fault,
                   .time = strike->time,
                   .lies_behind = [](const Finding& /*self*/, const Finding& other) {
                     return may_follow_from_device(other.cause);
                   }});
  found.back().survived =
      strike->time > job.stopped_at() + 2 * kReportingLag || steps_followed(timeline, strike->time);
}

void detect_device_heat(const Job& job, Findings& found) {
  if (auto measured = find_measured_heat(job)) found.push_back(std::move(*measured));
  if (job.is_watched()) return;
  std::size_t hot = 0;
  for (const auto& row : job.log->gpus) {
    if (row.celsius >= kHot && ++hot <= kMostHotInALog)
      found.push_back(
          {.job = &job, .facts = DeviceHeat{row.index, row.celsius.value_or(0)}, .quote = row.quote});
  }
}

}  // namespace jobmedic
