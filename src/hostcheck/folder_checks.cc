// /dev/shm and the disks.

#include "hostcheck/host_checks.h"
#include "record/headroom.h"

namespace jobmedic {
namespace {

// A worker keeps two batches ready, and 64 images of 224 x 224 floats take 37 MiB.
constexpr Bytes kLeastPerWorker = 64 * kMiB;
constexpr Bytes kWantedPerWorker = 128 * kMiB;
constexpr Bytes kLittleDisk = kGiB;
constexpr Count kFewInodes = 10'000;

Check check_shared_memory(const HostFacts& facts) {
  constexpr const char* kId = "shm";
  const Folder& folder = facts.shared_memory;
  if (facts.workers == 0) return {kId, CheckStatus::ok, {"check.shm-unneeded"}};
  constexpr PlatformFix kEnlarge{"check-fix.shm", "fix.shm-docker", "fix.shm-kubernetes",
                                 "check-fix.shm-slurm"};
  const Bytes wanted = facts.workers * kWantedPerWorker;
  const Bytes used = folder.volume ? folder.volume->size - folder.volume->free : 0;
  const Note enlarge{{kEnlarge.on(facts.run.platform), {{"gib", (used + 4 * wanted + kGiB - 1) / kGiB}}}};
  const auto fewer = [](Count workers) { return Note{{"check-fix.fewer-workers", {{"workers", workers}}}}; };
  if (!folder.writable) {
    constexpr PlatformFix kMount{"check-fix.shm-mount", "fix.shm-docker", "fix.shm-kubernetes",
                                 "check-fix.shm-mount"};
    const Note mount{{kMount.on(facts.run.platform), enlarge.message.arguments}};
    return {kId, CheckStatus::problem, {"check.shm-unwritable"}, {mount, fewer(0)}};
  }
  if (!folder.volume) return {kId, CheckStatus::unknown, {"check.shm-unknown"}};

  const Bytes free = folder.volume->free;
  const Message finding{free >= wanted ? "check.shm" : "check.shm-little",
                        {{"free", Size{free}},
                         {"size", Size{folder.volume->size}},
                         {"workers", facts.workers},
                         {"wanted", Size{wanted}}}};
  if (free >= wanted) return {kId, CheckStatus::ok, finding};
  return {kId,
          free < facts.workers * kLeastPerWorker ? CheckStatus::problem : CheckStatus::warning,
          finding,
          {enlarge, fewer(free / kWantedPerWorker)}};
}

Check check_disk(const char* id, const Folder& folder, const char* title, const char* elsewhere) {
  const Argument name = nested({title, {{"path", folder.path}}});
  const Note move{{elsewhere}};
  // A read-only image has no free space, and many jobs write nothing to it.
  if (!folder.writable)
    return {id, CheckStatus::warning, {"check.disk-unwritable", {{"folder", name}}}, {move}};
  if (!folder.volume) return {id, CheckStatus::unknown, {"check.disk-unknown", {{"folder", name}}}};

  const Volume& volume = *folder.volume;
  const Count inodes = volume.free_inodes.value_or(kFewInodes);
  const auto saying = [&](const char* message) {
    return Message{
        message,
        {{"folder", name}, {"free", Size{volume.free}}, {"size", Size{volume.size}}, {"inodes", inodes}}};
  };
  const bool full = is_full(volume);
  if (!full && volume.free >= kLittleDisk && inodes >= kFewInodes)
    return {id, CheckStatus::ok, saying("check.disk")};
  const bool by_inodes = full ? inodes == 0 : inodes < kFewInodes;
  const Note clear{{by_inodes ? "check-fix.free-inodes" : "check-fix.free-disk",
                    {{"path", shell_join(Words{folder.path})}}}};
  return {id,
          full ? CheckStatus::problem : CheckStatus::warning,
          saying(by_inodes ? "check.disk-inodes" : "check.disk-little"),
          {move, clear}};
}

}  // namespace

Checks check_folders(const HostFacts& facts) {
  constexpr PlatformFix kOtherDisk{"check-fix.working", "check-fix.working-docker",
                                   "check-fix.working-kubernetes", "check-fix.working-slurm"};
  return {check_shared_memory(facts),
          check_disk("disk-working", facts.working, "check.working", kOtherDisk.on(facts.run.platform)),
          check_disk("disk-temporary", facts.temporary, "check.temporary", "check-fix.temporary"),
          check_disk("disk-cache", facts.cache, "check.cache", "check-fix.cache")};
}

}  // namespace jobmedic
