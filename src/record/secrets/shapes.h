#pragma once

// Secrets that are known by their own form: issued tokens, and parts of URLs.

#include <string>
#include <string_view>

#include "record/secrets/found.h"

namespace jobmedic::secrets {

// An RE2 pattern that any text with such a secret matches.
std::string shape_hints();

void find_shapes(std::string_view text, Found& found);

}  // namespace jobmedic::secrets
