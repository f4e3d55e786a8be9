#pragma once

#include <optional>
#include <string_view>

#include "probe/process/proc_files.h"
#include "record/events.h"

namespace jobmedic {

// The rank that a launcher gave a process.
std::optional<int> rank_in_environment(const Environment& environment);

std::optional<int> world_size_in_environment(const Environment& environment);

// `name` is the kernel's short name, which for a script is the script's. `parent` may be null.
Role role_of(const ProcessSeen& process, std::string_view name, bool exec_since_fork,
             const ProcessSeen* parent);

// Whether a forked child has shown that it is not on its way to an exec, which does not sleep, compute or
// grow.
bool has_settled(const ProcStat& stat, const std::optional<Usage>& earlier, Millis age);

// Whether a forked child ended as one does whose exec has failed.
bool failed_to_exec(const ProcessEnded& end, Millis age);

// Whether printed lines wait in a buffer until it is full. `output` is where standard output leads.
bool buffers_output(const Words& command, const Environment& environment, std::string_view output);

// It starts workers for its own parent.
bool is_fork_server(const ProcessSeen& process);

}  // namespace jobmedic
