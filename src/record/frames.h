#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/text.h"

namespace jobmedic {

using Count = std::int64_t;

struct Frame {
  std::string file;
  Count line = 0;
  std::string function;
  std::optional<std::string> module{};  // the executable or shared library of a native frame

  bool operator==(const Frame&) const = default;
  [[nodiscard]] bool is_native() const { return module.has_value(); }
  [[nodiscard]] bool is_in_library() const;
};

// Outermost first.
using Stack = std::vector<Frame>;

// Without the frames that a multiprocessing worker has inherited from its parent, and never returns to.
std::span<const Frame> since_fork(std::span<const Frame> stack);

// The innermost frame of the job's own code; failing that, the innermost that is more than the C library's
// plumbing. Null without frames.
const Frame* deciding_frame(std::span<const Frame> stack);

// Null without a Python frame.
const Frame* innermost_python_frame(std::span<const Frame> stack);

// Whether the frame is in the C or C++ runtime, through which every wait and every abort goes.
bool is_plumbing(const Frame& frame);

// Whether the stack is inside an import.
bool is_importing(std::span<const Frame> stack);

// Keeps the outermost and innermost frames, and prefers the job's own code to libraries between them.
void shorten_stack(Stack& stack, std::size_t most);

}  // namespace jobmedic
