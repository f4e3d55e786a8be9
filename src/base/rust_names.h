#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace jobmedic {

// The path of a Rust function, without generic arguments or its hash. Empty for any other symbol.
std::optional<std::string> rust_path(std::string_view symbol);

}  // namespace jobmedic
