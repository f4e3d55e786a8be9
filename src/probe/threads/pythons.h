#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "probe/threads/activity.h"
#include "probe/threads/holdings.h"
#include "record/events.h"
#include "stacks/python/python_reader.h"

namespace jobmedic {

// The interpreters in a job's processes, and where each was last seen.
class Pythons {
 public:
  // Null if the process runs no CPython, or cannot be read.
  PythonReader* reader(const Subject& subject, Millis now);

  // Reads one stack, as cheaply as can be. The result lasts until the next call.
  const Stack* sample(const Subject& subject, Millis now, bool with_locals = false);

  // Notes in `sample` when a stack was last found importing, and training.
  void note_activities(Sample& sample) const;

  [[nodiscard]] const Activity& activity(ProcessId id) const;
  [[nodiscard]] std::span<const Frame> last_stack(ProcessId id) const;

  // Samples densely for a moment, because a job may spend nearly all of each step at one line. Returns a
  // process in which training was seen to move.
  std::optional<ProcessId> catch_training(const std::vector<Subject>& job, Millis now);

  // For a process that has ended.
  std::optional<Whereabouts> forget(ProcessId id);

 private:
  struct Entry {
    Millis first_try{};
    Millis next_try{};
    int own_pid = 0;
    std::string image{};
    std::optional<PythonReader> reader{};
    std::optional<Whereabouts> last{};
    Activity activity{};
  };

  PythonFinder finder_;
  std::map<ProcessId, Entry> entries_;
  std::optional<Millis> last_importing_;
  std::optional<Millis> last_training_;
};

}  // namespace jobmedic
