#pragma once

#include <string_view>

#include "record/frames.h"

namespace jobmedic {

// The source line of an instruction, from a code object's line table in CPython 3.`minor`. Instructions are
// counted as the frame does: in bytes up to 3.9, then in code units.
Count python_line(int minor, std::string_view table, Count first_line, Count instruction);

}  // namespace jobmedic
