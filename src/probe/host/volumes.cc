#include "probe/host/volumes.h"

#include <sys/statvfs.h>

#include <filesystem>

#include "base/error.h"
#include "record/headroom.h"

namespace jobmedic {
namespace {

constexpr std::size_t kMostVolumes = 8;

bool is_local(const Mount& mount) {
  return is_one_of<std::string_view>(
      mount.type, {"ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "overlay", "tmpfs"});
}

bool is_local_and_writable(const Mount& mount) {
  return !mount.has_option("ro") && !is_within(mount.point, "/sys") && !is_within(mount.point, "/proc") &&
         is_local(mount);
}

}  // namespace

std::optional<Volume> read_volume(const std::string& mount_point) {
  struct statvfs figures{};
  if (::statvfs(mount_point.c_str(), &figures) != 0 || figures.f_blocks == 0) return std::nullopt;
  // Btrfs and others have no fixed number of inodes, and report zero.
  return Volume{.mount = printable(mount_point),
                .size = static_cast<Bytes>(figures.f_blocks * figures.f_frsize),
                .free = static_cast<Bytes>(figures.f_bavail * figures.f_frsize),
                .free_inodes =
                    figures.f_files > 0 ? std::optional(static_cast<Count>(figures.f_favail)) : std::nullopt};
}

void Volumes::watch(const std::string& path) {
  if (local_.size() + remote_.size() >= kMostVolumes) return;
  std::error_code failure;
  // The kernel knows the working folder's real path without asking its file system.
  const std::string real =
      path == "." ? std::filesystem::current_path(failure)
                  : std::filesystem::weakly_canonical(std::filesystem::absolute(path, failure), failure);
  Mount deepest;
  for (const auto& mount : read_mounts()) {
    if (is_within(real, mount.point) && mount.point.size() >= deepest.point.size()) deepest = mount;
  }
  if (!failure && !deepest.point.empty()) add(deepest);
}

void Volumes::watch_full_ones() {
  for (const auto& mount : read_mounts()) {
    const auto volume = is_local_and_writable(mount) ? read_volume(mount.point) : std::nullopt;
    if (volume && is_full(*volume)) add(mount);
  }
}

void Volumes::add(const Mount& mount) {
  Words& points = is_local(mount) ? local_ : remote_;
  if (local_.size() + remote_.size() < kMostVolumes && std::ranges::find(points, mount.point) == points.end())
    points.push_back(mount.point);
}

VolumeReadings read_volumes(const Words& mount_points) {
  VolumeReadings readings;
  for (const auto& mount_point : mount_points) {
    errno = 0;
    if (auto volume = read_volume(mount_point)) {
      readings.volumes.push_back(std::move(*volume));
    } else if (const int error = errno;
               is_one_of(error, {ESTALE, EIO, ENOTCONN, ECONNABORTED, ESHUTDOWN, EHOSTDOWN, EREMOTEIO})) {
      readings.failures.push_back({.mount = printable(mount_point), .error = errno_text(error)});
    }
  }
  return readings;
}

// The folder then shows the file system beneath it.
bool Volumes::was_unmounted(const Volume& volume) {
  Bytes& size = sizes_.try_emplace(volume.mount, volume.size).first->second;
  if (size == volume.size) return false;
  const auto mounts = read_mounts();
  const auto is_there = [&](const Mount& mount) { return printable(mount.point) == volume.mount; };
  if (!mounts.empty() && std::ranges::none_of(mounts, is_there)) return true;
  size = volume.size;
  return false;
}

VolumeReadings Volumes::read() {
  VolumeReadings readings;
  for (auto part :
       {remote_.empty() ? VolumeReadings{} : remote_reader_.read(remote_), read_volumes(local_)}) {
    for (auto& volume : part.volumes) {
      if (was_unmounted(volume)) {
        part.failures.push_back({.mount = volume.mount});
      } else {
        failed_.erase(volume.mount);
        readings.volumes.push_back(std::move(volume));
      }
    }
    for (auto& failure : part.failures) {
      if (failed_.insert(failure.mount).second) readings.failures.push_back(std::move(failure));
    }
  }
  return readings;
}

}  // namespace jobmedic
