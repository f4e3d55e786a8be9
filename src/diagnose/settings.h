#pragma once

// Finds the job's own flags, so that a fix can name them.

#include <optional>
#include <string>

#include "record/timeline.h"

namespace jobmedic {

enum class Knob : std::uint8_t { batch_size, workers };

struct Setting {
  std::string prefix;  // "--batch_size ", "-b" or "Train.loader.num_workers="
  Count value = 0;
  std::string script;  // where it is written, if that is not the user's own command line

  [[nodiscard]] std::string with(Count other) const { return prefix + std::to_string(other); }
};

std::optional<Setting> find_setting(const Words& command, Knob knob);

// Looks at this process, then at its ancestors.
std::optional<Setting> find_setting(const Timeline& timeline, const ProcessSeen& process, Knob knob);

}  // namespace jobmedic
