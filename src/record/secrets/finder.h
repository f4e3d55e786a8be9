#pragma once

#include <string_view>

#include "record/secrets/found.h"

namespace jobmedic::secrets {

// Finds the secrets that their form or their surroundings give away. Ordinary text costs one pass.
void find_in_text(std::string_view text, Found& found, Sequel& sequel);

}  // namespace jobmedic::secrets
