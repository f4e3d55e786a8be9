#pragma once

// The user's --resume-with flags, and where they go.

#include "remedy/treatment.h"

namespace jobmedic {

// Splits as a shell would, with variables and wildcards, but runs no command. Throws Error.
Words expand_words(const std::string& text);

// Empty if words added to the user's own command would arrive; otherwise the program that must get them.
std::optional<Target> resume_target(const Timeline& timeline, const ProcessSeen& program, const Words& given);

}  // namespace jobmedic
