#include "probe/host/volumes.h"

#include <sys/statvfs.h>

#include <filesystem>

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

std::vector<Volume> Volumes::read() {
  std::vector<Volume> volumes = remote_.empty() ? std::vector<Volume>{} : remote_reader_.read(remote_);
  for (const auto& mount_point : local_) {
    if (auto volume = read_volume(mount_point)) volumes.push_back(std::move(*volume));
  }
  return volumes;
}

}  // namespace jobmedic
