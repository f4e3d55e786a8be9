#pragma once

// What is built from src/remedy/inside. CMake writes the definitions.

#include <string_view>

namespace jobmedic {

std::string_view preload_library();
std::string_view python_hook();
std::string_view python_patchers();  // a zip file, which Python imports from

}  // namespace jobmedic
