#pragma once

#include <optional>
#include <vector>

#include "probe/threads/thread_files.h"
#include "record/threads.h"

namespace jobmedic {

struct Sampled {
  ThreadKey key;
  std::optional<CallSample> calls;  // empty if it hardly got a core, as on a crowded machine
  std::optional<RawThread> stack;
};

inline constexpr Millis kLongestCallSample = 200ms;

// Follows the system calls of threads that spin, with ptrace. A thread that is blocked in anything but a
// plain sleep is left alone, since an interrupt can make its call fail. Nothing else in this process may wait
// for children meanwhile. With `traced`, the calling thread is their tracer already, and goes on being so.
std::vector<Sampled> sample_calls(const std::vector<ThreadKey>& threads, bool traced);

// A poller that sleeps for longer than a sample lasts can still be caught, if it says when it will wake.
void wait_for_poller(ThreadKey key);

}  // namespace jobmedic
