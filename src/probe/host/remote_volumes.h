#pragma once

#include <memory>
#include <vector>

#include "record/events.h"

namespace jobmedic {

struct VolumeReadings {
  std::vector<Volume> volumes;
  std::vector<VolumeFailure> failures;
};

// Asks network and FUSE file systems for their free space on a thread of its own, since a dead one never
// answers, and that is when the job needs watching most.
class RemoteVolumes {
 public:
  // Empty while an answer is overdue.
  VolumeReadings read(const Words& mount_points);

 private:
  struct Exchange;
  std::shared_ptr<Exchange> exchange_;  // shared with the thread, which may outlive us
};

}  // namespace jobmedic
