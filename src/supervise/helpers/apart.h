#pragma once

// Work that may be heavy, or never end, in a child that can be abandoned.

#include <functional>
#include <optional>
#include <string>

#include "base/fd.h"
#include "base/text.h"

namespace jobmedic {

struct Apart {
  int pid = -1;
  Fd answer;
};

// `body` gets the descriptor to answer on, and no other. The child is the kernel's first choice in an
// out-of-memory kill, and dies with the calling thread. `pid` is -1 if it could not be started.
Apart start_apart(const char* name, const std::function<int(int)>& body);

// The whole answer; or nothing if it is late, and then the child is killed.
std::optional<std::string> await_answer(const Apart& child, Millis patience);

// Runs a program from PATH, whose standard output is the answer.
Apart start_program(const Words& command);

}  // namespace jobmedic
