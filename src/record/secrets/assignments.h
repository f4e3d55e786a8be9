#pragma once

// A name and its value, as shells, Python, JSON, YAML, XML, tables and prose put them together.

#include <string_view>

#include "record/secrets/found.h"

namespace jobmedic::secrets {

// `name` is a part of `text`. If the value is yet to come, `sequel` says how.
void find_assigned(std::string_view text, std::string_view name, Secrecy secrecy, Found& found,
                   Sequel& sequel);

}  // namespace jobmedic::secrets
