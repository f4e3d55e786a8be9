#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "probe/host/mounts.h"
#include "probe/host/remote_volumes.h"
#include "record/events.h"

namespace jobmedic {

// Free space on the file systems that the job uses.
class Volumes {
 public:
  // Adds the file system that holds `path`, which need not exist yet.
  void watch(const std::string& path);

  // Adds every writable local file system that is full, for an error that names no path.
  void watch_full_ones();

  // A failure is given once, as it begins.
  [[nodiscard]] VolumeReadings read();

 private:
  void add(const Mount& mount);
  bool was_unmounted(const Volume& volume);

  Words local_;
  Words remote_;
  RemoteVolumes remote_reader_;
  std::map<std::string, Bytes> sizes_;
  std::set<std::string> failed_;
};

std::optional<Volume> read_volume(const std::string& mount_point);
VolumeReadings read_volumes(const Words& mount_points);

}  // namespace jobmedic
