#pragma once

// Where a process was when it crashed.

#include "diagnose/job/death.h"

namespace jobmedic {

// Null if the snapshot has no frames of the thread that was struck.
const Stack* crashed_stack(const Crash& crash);

// The innermost few native functions, and then the job's own code.
std::vector<const Frame*> crash_path(std::span<const Frame> stack, int signal);

// What a crash handler printed for this death, or null.
const Backtrace* printed_backtrace(const Timeline& timeline, const Death& death);

bool aborted_in_allocator(const Death& death);  // under a cap on its memory

}  // namespace jobmedic
