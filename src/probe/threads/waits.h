#pragma once

#include <optional>

#include "probe/threads/holdings.h"
#include "probe/threads/thread_files.h"
#include "stacks/python/python_reader.h"

namespace jobmedic {

// A thread that is not running, and what is known of its process.
struct Waiter {
  ThreadKey key;
  char state = 'S';
  std::optional<int> forked_from{};  // its process's parent, unless it has called exec since
  const ThreadList* threads = nullptr;
  const PythonReader* python = nullptr;
  const PythonStacks* stacks = nullptr;
  Holdings* holdings = nullptr;
};

struct Timeout {
  Millis length{};
  bool from_now = false;  // otherwise from when the call began
};

Wait decode_wait(const Waiter& waiter, const BlockedCall& call);

// Empty for a call without one.
std::optional<Timeout> decode_timeout(int pid, const BlockedCall& call);

// Where only the name of the kernel function that a thread sleeps in may be read.
Wait guess_wait(const Waiter& waiter);

// Parts of decode_wait.
Wait decode_futex(const Waiter& waiter, const BlockedCall& call);
Wait decode_descriptor(const Waiter& waiter, int descriptor, bool writing);
Wait decode_descriptor_set(const Waiter& waiter, const BlockedCall& call);

}  // namespace jobmedic
