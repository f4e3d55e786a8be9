#pragma once

#include <set>
#include <string>
#include <vector>

#include "record/events.h"

namespace jobmedic {

// What has been read from one file since the last time.
struct FileNews {
  ProcessId writer = 0;
  std::string path;
  Events events;  // curves and totals
};

// Joins the progress in a job's files with that in its output, so that nothing counts twice.
// A file gives losses and the training counter. It never adds to the steps by which a stall is judged,
// because its silence may be only a buffer's.
class ProgressMerge {
 public:
  // `events` are the output's latest, and become those of the whole job.
  void merge(const std::vector<FileNews>& news, Millis now, Events& events);

 private:
  struct Feed {
    std::string path;  // empty for the output
    ProcessId writer = 0;
    std::vector<LossCurve> curves{};
    std::optional<TrainingCount> training{};
    Millis first_step_at{};
    bool recorded = false;
  };

  Feed& source_for(const FileNews& news);
  void keep(Feed& source, const LossCurve& curve);
  void follow(Feed& file, const TrainingCount& count, Millis now, Events& events);
  [[nodiscard]] bool output_counts() const;
  [[nodiscard]] Progress joined_totals() const;
  [[nodiscard]] LossCurve curve_as_judged(const Feed& source, const LossCurve& curve) const;
  void add_joined_curve(const std::string& name, Events& events);
  static void record_use(Feed& source, Events& events);

  std::vector<Feed> sources_{1};
  std::set<std::string> changed_;  // names of curves
  Progress printed_;

  std::string counted_in_;  // the file whose counter is the job's
  std::optional<TrainingCount> counted_;
  Count counted_before_ = 0;  // in the files before it
  Millis counted_at_{};
};

}  // namespace jobmedic
