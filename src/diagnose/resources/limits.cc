#include "diagnose/resources/limits.h"

#include <algorithm>
#include <csignal>

#include "diagnose/deaths/examine.h"
#include "record/headroom.h"

namespace jobmedic {
namespace {

// A failed write's file is often removed at once, so the moment of the death alone would miss it.
constexpr Millis kJustBefore = 5s;
constexpr Bytes kContainerSharedMemory = 64 * kMiB;

bool is_near(const Sample& sample, const Death& death) {
  return sample.time >= death.onset() - kJustBefore && sample.time <= death.end.time + kReportingLag;
}

// Each volume as it was when it had least room, in the order in which they are watched: likeliest first.
std::vector<const Volume*> fullest_readings(const Timeline& timeline, const Death& death) {
  std::vector<const Volume*> readings;
  for (const auto& sample : timeline.samples) {
    if (!is_near(sample, death)) continue;
    for (const auto& volume : sample.volumes) {
      const auto known = std::ranges::find(readings, volume.mount, &Volume::mount);
      if (known == readings.end()) {
        readings.push_back(&volume);
      } else if (volume.free < (*known)->free || volume.free_inodes == 0) {
        *known = &volume;
      }
    }
  }
  return readings;
}

struct Storage {
  const Volume* shared_memory = nullptr;
  const Volume* full_disk = nullptr;
  const Volume* named = nullptr;  // holds the path in the error
};

Storage survey_storage(const Timeline& timeline, const Death& death, std::string path) {
  if (!path.empty() && !path.starts_with('/')) path = timeline.run.directory + "/" + path;
  Storage storage;
  for (const Volume* volume : fullest_readings(timeline, death)) {
    if (volume->mount == kSharedMemoryMount) {
      storage.shared_memory = volume;
    } else if (storage.full_disk == nullptr && is_full(*volume)) {
      storage.full_disk = volume;
    }
    const bool deeper = storage.named == nullptr || volume->mount.size() > storage.named->mount.size();
    if (!path.empty() && is_within(path, volume->mount) && deeper) storage.named = volume;
  }
  return storage;
}

// "No space left on device" is said of /dev/shm as well.
FullVolume find_full_volume(const Timeline& timeline, const Death& death, const SignatureMatch& match) {
  const auto path = match.capture("path");
  const Storage storage = survey_storage(timeline, death, path);
  const bool shm_full = storage.shared_memory != nullptr && is_full(*storage.shared_memory);
  const auto in_multiprocessing = [](const Frame& frame) { return contains(frame.file, "multiprocessing/"); };
  const bool made_semaphore = death.exception && !death.exception->decisive->frames.empty() &&
                              in_multiprocessing(death.exception->decisive->frames.back());
  const bool unnamed_shm = path.empty() && storage.full_disk == nullptr && (shm_full || made_semaphore);
  if (match.cause == cause::kShmFull || is_within(path, kSharedMemoryMount) || unnamed_shm)
    return {storage.shared_memory, true};
  const bool named_is_wrong =
      storage.named == nullptr || (!is_full(*storage.named) && storage.full_disk != nullptr);
  return {named_is_wrong ? storage.full_disk : storage.named};
}

Finding out_of_space(const Job& job, const Death& death, FullVolume full) {
  return fatal_finding(job, death, full.is_shared_memory ? cause::kShmFull : cause::kDiskFull, full);
}

struct DescriptorUse {
  const Process* process = nullptr;
  Count open = 0;
  Count limit = 0;
};

// The process nearest its own limit; a worker's error often surfaces in its parent.
DescriptorUse nearest_descriptor_limit(const Timeline& timeline, const Death& death) {
  DescriptorUse nearest;
  for (const auto& sample : timeline.samples) {
    if (!is_near(sample, death)) continue;
    for (const auto& usage : sample.processes) {
      const Process* process = timeline.find(usage.id);
      if (process == nullptr || !usage.descriptors || !process->seen.limits.open_files) continue;
      const DescriptorUse use{process, *usage.descriptors, *process->seen.limits.open_files};
      if (nearest.process == nullptr || use.limit - use.open < nearest.limit - nearest.open) nearest = use;
    }
  }
  return nearest;
}

Finding out_of_descriptors(const Job& job, const Death& death) {
  const auto use = nearest_descriptor_limit(job.timeline, death);
  const bool near_limit = use.process != nullptr && use.open >= use.limit / 2;
  return fatal_finding(job, death, cause::kFdLimit,
                       near_limit ? DescriptorShortage{use.process, use.open, use.process->seen.limits}
                                  : DescriptorShortage{.limits = death.process.limits});
}

const TaskPool* refusing_task_pool(const Timeline& timeline, const Death& death) {
  const Sample* before = timeline.sample_at(
      std::max(death.onset() - kJustBefore, timeline.samples.empty() ? 0ms : timeline.samples.front().time));
  const Sample* after = timeline.sample_at(death.end.time);
  if (after == nullptr || before == nullptr || !after->tasks) return nullptr;
  return after->tasks->refusals > (before->tasks ? before->tasks->refusals : 0) ? &*after->tasks : nullptr;
}

Finding out_of_threads(const Job& job, const Death& death) {
  ThreadShortage shortage{refusing_task_pool(job.timeline, death)};
  for (const auto& sample : job.timeline.samples) {
    if (is_near(sample, death)) shortage.threads = std::max(shortage.threads, sample.thread_count);
  }
  return fatal_finding(job, death, cause::kThreadLimit, shortage);
}

// Touching a mapped page that its file system has no room for raises SIGBUS, with no message.
std::optional<Finding> examine_bus_error(const Job& job, const Death& death) {
  const Storage storage = survey_storage(job.timeline, death, "");
  const Volume* shm = storage.shared_memory;
  if (shm != nullptr && is_full(*shm)) return out_of_space(job, death, {shm, true});
  if (storage.full_disk != nullptr) return out_of_space(job, death, {storage.full_disk});
  if (shm != nullptr && shm->size <= kContainerSharedMemory) return out_of_space(job, death, {shm, true});
  return std::nullopt;
}

std::optional<Finding> measure_limits(const Job& job, const Death& death) {
  const Timeline& timeline = job.timeline;
  if (death.end.signal == SIGBUS) return examine_bus_error(job, death);
  if (refusing_task_pool(timeline, death) != nullptr) return out_of_threads(job, death);
  const auto use = nearest_descriptor_limit(timeline, death);
  if (use.process != nullptr && use.process->seen.id == death.process.id && use.open >= use.limit)
    return out_of_descriptors(job, death);
  // A disk that was full all along is not what stopped the job.
  const Volume* disk = survey_storage(timeline, death, "").full_disk;
  if (disk == nullptr || disk->free > 0) return std::nullopt;
  const auto& at_start = timeline.samples.front().volumes;
  const auto start = std::ranges::find(at_start, disk->mount, &Volume::mount);
  if (start == at_start.end() || start->free == 0) return std::nullopt;
  return out_of_space(job, death, {disk});
}

}  // namespace

std::optional<Finding> examine_named_limit(const Job& job, const Death& death, const SignatureMatch& match) {
  if (match.cause == cause::kShmFull || match.cause == cause::kDiskFull)
    return out_of_space(job, death, find_full_volume(job.timeline, death, match));
  if (match.cause == cause::kFdLimit) return out_of_descriptors(job, death);
  if (match.cause == cause::kThreadLimit) return out_of_threads(job, death);
  return std::nullopt;
}

std::optional<Finding> find_reached_limit(const Job& job, const Death& death) {
  auto found = measure_limits(job, death);
  if (found) found->certainty = Certainty::likely;
  return found;
}

}  // namespace jobmedic
