#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include "base/units.h"

namespace jobmedic {

using Deadline = std::chrono::steady_clock::time_point;

inline Deadline deadline_in(Millis patience) { return std::chrono::steady_clock::now() + patience; }

// Reads on behalf of a tracer, which must not block while it holds the job. A process's memory, maps, command
// line and libraries may never answer: a mount is dead, or its mmap_lock is held. So they are read on another
// thread, which is left behind if it is late. It is no process, since under Yama only an ancestor may read.
class TimedReader {
 public:
  // The thread starts now: a job that crashes may have used up the user's threads.
  TimedReader();
  TimedReader(const TimedReader&) = delete;
  TimedReader& operator=(const TimedReader&) = delete;
  ~TimedReader();

  // Empty if it is late, throws, or has no thread to run on. `reading` may outlive this call and this object,
  // so it must own all that it uses.
  template <class Reading, class Result = std::invoke_result_t<Reading>>
  std::optional<Result> read(Deadline deadline, Reading reading) {
    const auto result = std::make_shared<std::optional<Result>>();
    if (!run(deadline, [result, reading = std::move(reading)] { result->emplace(reading()); }))
      return std::nullopt;
    return std::move(*result);
  }

 private:
  struct Desk;

  void start();
  void dismiss();
  bool run(Deadline deadline, std::function<void()> task);

  std::shared_ptr<Desk> desk_;  // null without a thread
};

}  // namespace jobmedic
