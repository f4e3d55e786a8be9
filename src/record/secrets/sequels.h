#pragma once

// Values that stand below their names: private keys, lists, YAML's blocks, the columns of a table.

#include <string_view>

#include "record/secrets/found.h"

namespace jobmedic::secrets {

// For a line that may belong to what `sequel` announced. Updates it for the next.
void find_announced(std::string_view line, Found& found, Sequel& sequel);

}  // namespace jobmedic::secrets
