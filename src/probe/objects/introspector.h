#pragma once

// Adds to a look at a process what only its objects show.

#include "probe/objects/glimpse.h"
#include "probe/threads/thread_files.h"
#include "record/threads.h"

namespace jobmedic {

class Introspector {
 public:
  // For each thread that has stayed a while: who took its lock, its regular expression, its tasks, and the
  // ranks that it expects.
  void add_to(ProcessView& process, PythonReader* python, Millis now);

  void reset() { memories_.clear(); }

 private:
  struct Remembered {
    std::size_t match = 0;
    Millis matching_since{};
    std::optional<Millis> tasks_read_at{};
    std::vector<Task> tasks{};

    void follow_match(ObjectReader& objects, const PythonStack& stack, Millis now, ThreadView& thread);
    void follow_tasks(ObjectReader& objects, PythonReader& python, const PythonStack& stack, Millis now,
                      ThreadView& thread);
  };

  std::map<ThreadKey, Remembered> memories_;
};

// For the threads that run the job's own code, or for one of them.
void add_locals(ProcessView& process, PythonReader* python, std::optional<int> only = std::nullopt);

}  // namespace jobmedic
