#pragma once

#include <string>

#include "present/terminal.h"

namespace jobmedic {

// A run as it is now.
struct RunStatus {
  ListedRun listed;
  std::optional<GpuSample> gpus{};  // those that the job uses
  bool between_attempts = false;
};

// One screen.
std::string render_status(const RunStatus& status, const Style& style);

// A few lines for each, if there are several.
std::string render_statuses(const std::vector<RunStatus>& statuses, const Style& style);

// "5 min, step 40/200, loss 0.52", less what is unknown.
std::string brief_headway(const Headway& headway);

}  // namespace jobmedic
