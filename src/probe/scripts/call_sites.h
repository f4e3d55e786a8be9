#pragma once

// Where a script runs other programs, and whether it looks at how they end. Nothing outside a shell shows the
// difference between `cmd || echo failed` and `cmd; echo done`, so this goes by the text.

#include <optional>
#include <string_view>
#include <vector>

#include "record/events.h"

namespace jobmedic {

// In a word of a call site, stands for whatever is only known when the script runs.
inline constexpr char kAnything = '*';

struct CallSite {
  Words words;  // the program first
  Handling handling = Handling::ignored;
};

using CallSites = std::vector<CallSite>;

// Both take any text, and make of it what they can.
CallSites call_sites_in_shell(std::string_view script);
CallSites call_sites_in_python(std::string_view source);

// For a failure that could have met either.
Handling either(Handling one, Handling other);

// That of the sites which fit the command best. Empty if none could have run it.
std::optional<Handling> handling_at(const CallSites& sites, const Words& command);

}  // namespace jobmedic
