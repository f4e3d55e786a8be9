#pragma once

#include <cstddef>
#include <string>

#include "base/text.h"

namespace jobmedic {

bool is_python(const Words& command);

// What a command runs: "train.py" for `python -u src/train.py --x`, the module for `python -m`,
// "-c" for a one-liner, otherwise the executable's name.
std::string program_of(const Words& command);

// A command for people: without the executable's folder, and not much longer than `longest`.
std::string short_command(Words command, std::size_t longest);

}  // namespace jobmedic
