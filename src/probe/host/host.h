#pragma once

#include <optional>
#include <string>

#include "record/events.h"

namespace jobmedic {

// In both, `root` stands in for "/".
std::optional<MemoryPool> read_host_memory(const std::string& root = "");
std::optional<Pressure> read_pressure(const std::string& root = "");

// Fills in the host's name, kernel and platform.
void describe_host(RunStarted& run);

}  // namespace jobmedic
