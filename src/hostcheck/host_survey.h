#pragma once

#include <optional>
#include <string>

#include "record/host_facts.h"

namespace jobmedic {

// Whatever could wedge is asked in a child that can be abandoned. Without `python`, the one on PATH is used.
HostFacts survey_host(const std::optional<std::string>& python, std::optional<Count> workers);

}  // namespace jobmedic
