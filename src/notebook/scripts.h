#pragma once

// The Python in src/notebook/inside. CMake writes the first three definitions.

#include <optional>
#include <string>
#include <string_view>

#include "base/text.h"
#include "base/units.h"

namespace jobmedic {

std::string_view kernel_hook();
std::string_view kernel_installer();
std::string_view kernel_messenger();

// The last line that it prints. Empty if there is none in time.
std::string ask_python(const std::string& python, std::string_view script, const Words& arguments,
                       Millis patience);

}  // namespace jobmedic
