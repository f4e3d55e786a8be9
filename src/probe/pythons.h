#pragma once

#include <map>
#include <optional>
#include <string>

#include "probe/holdings.h"
#include "record/events.h"
#include "stacks/python_reader.h"

namespace jobmedic {

// The interpreters in a job's processes, and where each was last seen.
class Pythons {
 public:
  // Null if the process runs no CPython, or cannot be read.
  PythonReader* reader(const Subject& subject, Millis now);

  // Reads one stack, as cheaply as can be. The result lasts until the next call.
  const Stack* sample(const Subject& subject, Millis now);

  // Notes in `sample` when a stack was last found importing, and training.
  void note_activities(Sample& sample) const;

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
  };

  PythonFinder finder_;
  std::map<ProcessId, Entry> entries_;
  std::optional<Millis> last_importing_;
  std::optional<Millis> last_training_;
};

}  // namespace jobmedic
