#pragma once

#include <optional>
#include <string_view>

#include "record/events.h"

namespace jobmedic {

// The rank that a launcher gave a process, from its NUL-separated environment.
std::optional<int> rank_in_environment(std::string_view environment);

// `name` is the kernel's short name, which for a script is the script's. `parent` may be null.
Role role_of(const ProcessSeen& process, std::string_view name, bool exec_since_fork,
             const ProcessSeen* parent);

}  // namespace jobmedic
