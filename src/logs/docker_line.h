#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace jobmedic {

// What a container printed, if `line` is one of those that Docker's json-file driver keeps.
std::optional<std::string> container_output(std::string_view line);

}  // namespace jobmedic
