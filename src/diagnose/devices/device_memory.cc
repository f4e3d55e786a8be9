#include "diagnose/devices/device_memory.h"

#include "catalogue/causes.h"
#include "diagnose/deaths/examine.h"
#include "diagnose/detectors.h"

namespace jobmedic {
namespace {

// A CUDA context and its libraries, which PyTorch's older messages leave out.
constexpr Bytes kContext = 768 * kMiB;
constexpr Millis kSteady = 2s;

// Shares of a device, in percent.
constexpr Bytes kCrowding = 40;
constexpr Bytes kIdleInPieces = 20;
constexpr Bytes kLeastLevel = 5;
constexpr Bytes kLeastSpike = 20;
constexpr Bytes kFull = 90;

bool reaches(Bytes size, Bytes percent, Bytes total) { return size * 100 >= total * percent; }

struct Figures {
  std::optional<Bytes> requested;
  std::optional<Bytes> total;
  std::optional<Bytes> free;
  std::optional<Bytes> idle;  // reserved by the allocator, and not in use
  std::optional<Bytes> own;
};

Figures figures_of(const Timeline& timeline, const SignatureMatch& match) {
  const auto figure = [&](const char* name) -> std::optional<Bytes> {
    for (const auto& detail : timeline.matches) {
      if (detail.role == SignatureRole::detail && detail.output_line == match.output_line &&
          detail.captures.contains(name))
        return parse_bytes(detail.capture(name));
    }
    return std::nullopt;
  };
  constexpr Bytes kAbsurd = Bytes{1} << 50;
  const auto held = [&](const char* name) { return figure(name) < kAbsurd ? figure(name) : std::nullopt; };
  Figures figures{figure("requested"), held("total"), held("free"), held("unallocated"), held("own")};
  const auto allocated = held("allocated");
  auto reserved = held("reserved");
  if (!figures.idle && reserved && allocated) figures.idle = *reserved - *allocated;
  if (!reserved && allocated && figures.idle) reserved = *allocated + *figures.idle;
  if (!figures.own && reserved) figures.own = *reserved + kContext;
  return figures;
}

std::optional<AllocatorAccount> read_account(const Timeline& timeline, const SignatureMatch& match) {
  using Outcome = AllocatorAccount::Outcome;
  const Figures figures = figures_of(timeline, match);
  const auto& [requested, total, free, idle, own] = figures;
  if (!requested) return std::nullopt;
  const Bytes others = total && free && own ? *total - *free - *own : 0;
  const auto account = [&](Outcome outcome, Bytes size) {
    return AllocatorAccount{outcome, figures.requested.value_or(0), figures.total.value_or(0),
                            figures.free.value_or(0), size};
  };
  if (total && *requested > *total) return account(Outcome::beyond_device, 0);
  if (total && own && reaches(others, kCrowding, *total) && *requested <= *total - *own)
    return account(Outcome::held_by_others, others);
  if (total && idle && *idle > *requested && reaches(*idle, kIdleInPieces, *total))
    return account(Outcome::in_pieces, *idle);
  if (total && free && own) return account(Outcome::held_by_job, std::min(*own, *total - *free));
  return free ? std::optional(account(Outcome::too_little_free, 0)) : std::nullopt;
}

std::optional<GpuUse> fullest_before(const Timeline& timeline, Millis time) {
  const auto share = [](const GpuUse& use) {
    return static_cast<double>(use.used()) / static_cast<double>(std::max<Bytes>(use.total(), 1));
  };
  std::optional<GpuUse> fullest;
  const auto samples = gpu_samples_between(timeline, time - kLastSeconds, time + kSameMoment);
  // A job that could not even make its context holds nothing anywhere.
  for (const bool or_offered : {false, true}) {
    for (const auto& sample : samples) {
      for (const auto& use : devices_in_use(timeline, sample, or_offered)) {
        if (use.total() > 0 && (!fullest || share(use) >= share(*fullest))) fullest = use;
      }
    }
    if (fullest) break;
  }
  return fullest;
}

// The level that the job had kept to before a sudden rise. TensorFlow and JAX take most of a device as they
// start, and then there is no such level.
std::optional<GpuUse> level_before_spike(const Timeline& timeline, const GpuUse& peak) {
  std::optional<GpuUse> level;
  std::optional<Millis> since;
  for (const auto& sample : gpu_samples_between(timeline, 0ms, peak.time)) {
    const auto gpu = std::ranges::find(sample.devices, peak.gpu->uuid, &Gpu::uuid);
    if (gpu == sample.devices.end()) continue;
    const GpuUse use = use_of(timeline, sample, *gpu);
    if (!reaches(use.own, kLeastLevel, peak.total()) ||
        !reaches(peak.own - use.own, kLeastSpike, peak.total()))
      continue;
    since = since.value_or(use.time);
    if (!level || use.time <= peak.time - kSteady || use.own <= level->own) level = use;
  }
  const auto rise = gpu_samples_between(timeline, peak.time - kSteady, peak.time - kSteady);
  const bool sudden = level && !rise.empty() && level->time >= rise.back().time;
  return sudden && since && peak.time - *since >= kSteady ? level : std::nullopt;
}

void ask_the_driver(const Timeline& timeline, Millis time, DeviceMemory& memory) {
  memory.peak = fullest_before(timeline, time);
  if (!memory.peak) return;
  const GpuUse& peak = *memory.peak;
  memory.level = level_before_spike(timeline, peak);
  // The message knows the size of the request, and so whether it would have fitted alone.
  const bool too_big_anyway =
      memory.account && memory.account->outcome == AllocatorAccount::Outcome::beyond_device;
  memory.crowded = reaches(peak.others, kCrowding, peak.total()) && peak.others > peak.own && !too_big_anyway;
}

}  // namespace

void examine_device_memory(const SignatureMatch& match, Finding& finding) {
  using Outcome = AllocatorAccount::Outcome;
  if (kind_of_cause(match.cause) != CauseKind::device || !has_trait(match.cause, CauseTrait::out_of_memory))
    return;
  const Timeline& timeline = finding.job->timeline;
  DeviceMemory memory{match.cause == cause::kGpuOom ? read_account(timeline, match) : std::nullopt};
  if (finding.death) ask_the_driver(timeline, finding.death->onset(), memory);
  const auto outcome = memory.account ? memory.account->outcome : Outcome::too_little_free;
  if (outcome == Outcome::in_pieces) finding.cause = cause::kGpuFragmented;
  if (outcome == Outcome::held_by_others || memory.crowded) finding.cause = cause::kGpuShared;
  const bool worked_out = is_one_of(outcome, {Outcome::in_pieces, Outcome::held_by_others}) ||
                          (memory.crowded && memory.peak && memory.peak->estimated);
  if (worked_out) finding.certainty = std::min(finding.certainty, Certainty::likely);
  finding.facts = memory;
}

// A native program may die of a refused allocation without a word.
void detect_device_spike(const Job& job, Findings& found) {
  const Death* death = job.ending.dead_process;
  if (death == nullptr) return;
  DeviceMemory memory;
  ask_the_driver(job.timeline, death->onset(), memory);
  if (!memory.peak || !memory.level || !reaches(memory.peak->used(), kFull, memory.peak->total())) return;
  Finding& spike = found.emplace_back(fatal_finding(
      job, *death, memory.crowded ? cause::kGpuShared : cause::kGpuOom, memory, Certainty::likely));
  spike.standing = Standing::aside;
  spike.told = Told::never;
  spike.lies_behind = [](const Finding& /*self*/, const Finding& other) {
    return other.is_ending && has_trait(other.cause, CauseTrait::bare);
  };
}

}  // namespace jobmedic
