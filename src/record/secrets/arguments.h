#pragma once

// Secrets in command lines, whether we have their words or only how a shell or Python printed them.

#include <span>
#include <string>
#include <string_view>

#include "record/secrets/found.h"

namespace jobmedic::secrets {

// An RE2 pattern that a printed command matches if it holds a secret without a telling name.
std::string command_hints();

void find_in_arguments(std::span<const std::string_view> words, Found& found);

// `word` is a part of `text`. If it is a flag or a known program, reads the arguments that follow it.
void find_in_printed_arguments(std::string_view text, std::string_view word, Found& found);

// The value of a flag with a telling name.
void consider_argument(std::string_view value, Secrecy secrecy, Found& found);

}  // namespace jobmedic::secrets
