#pragma once

#include <optional>
#include <string_view>

#include "record/events.h"

namespace jobmedic {

// Why a job is being ended, from the output of `scontrol show job` and `scontrol show step`. Empty if it is
// not.
// `restarts` is how often it had been requeued when it started.
std::optional<Dismissal> parse_dismissal(std::string_view job, std::string_view step, Count restarts);

}  // namespace jobmedic
