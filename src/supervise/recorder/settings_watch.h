#pragma once

#include <future>
#include <set>

#include "probe/threads/pythons.h"
#include "record/timeline.h"

namespace jobmedic {

// Reads the settings in the job's own code and in the files that it names. That happens early, since a user
// edits them for the next run, and on another thread, since a file system may never answer.
class SettingsWatch {
 public:
  // After a failure it waits a moment for a reading that is under way.
  void update(const Timeline& timeline, const Pythons& pythons, bool has_failed, Events& events);

 private:
  void begin(const ProcessSeen& program, std::span<const Frame> stack);
  void collect(const Timeline& timeline, Millis patience, Events& events);

  std::set<std::string> asked_;  // commands and files
  std::future<std::vector<SettingsFile>> reading_;
  Millis sampled_at_{};
  bool has_waited_ = false;
};

}  // namespace jobmedic
