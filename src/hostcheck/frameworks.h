#pragma once

// Which frameworks a Python has, and what they were built for.

#include <optional>
#include <string>
#include <string_view>

#include "record/host_facts.h"

namespace jobmedic {

// It imports no framework, since that takes many seconds and can crash on the very faults that we look for.
Words framework_question(const std::string& python);

// Empty unless the question was answered to its end.
std::optional<PythonInstall> parse_frameworks(std::string_view answer);

}  // namespace jobmedic
