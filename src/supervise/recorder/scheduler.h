#pragma once

// What we ask of Slurm, and what we leave for Kubernetes.

#include <optional>
#include <string>

#include "probe/process/process_tree.h"
#include "record/folder.h"
#include "record/timeline.h"

namespace jobmedic {

// SLURMD_NODENAME, or else the host's name.
std::string node_name(const RunStarted& run);

// Fills in %h, %j and %r.
Path expand_record_path(const Path& pattern, const RunStarted& run);

// For a job that has just been sent SIGTERM. Slurm writes its reason past us, straight into the job's log.
std::optional<Dismissal> ask_slurm_why(const RunStarted& run, Millis now, ProcessTree& tree);

// The file that Kubernetes shows once a container has ended.
class TerminationLog {
 public:
  explicit TerminationLog(const RunStarted& run);

  // A container's processes are killed together, so this says what would be concluded if that happened now.
  void update(const Timeline& timeline, const Path& record);

 private:
  Path path_;
  std::string written_;
};

}  // namespace jobmedic
