#pragma once

#include <span>
#include <vector>

#include "record/threads.h"
#include "stacks/raw_stacks.h"

namespace jobmedic {

// Native and Python frames in the order of their calls, in views that hold only pids, tids and stacks.
// This is heavy, and trusts the job's files: call it through symbolise_apart.
std::vector<ProcessView> symbolise(std::span<const RawProcess> processes);

// `native` is outermost first. The interpreter's own frames give way to the Python frames that they run.
Stack interleave(const Stack& native, const PythonStack& python, const std::string& python_module);

}  // namespace jobmedic
