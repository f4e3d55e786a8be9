// A reported stall stands until there is evidence of the kind that raised it.
#pragma once

#include "diagnose/stalls/stall.h"

namespace jobmedic {

// When the job was first asked to end, from `since` on.
std::optional<Millis> told_to_end(const Timeline& timeline, Millis since);

// Whether steps between `since` and `time` show that the job went back to work. A bar that is flushed as the
// job ends does not.
bool has_resumed(const Timeline& timeline, Millis since, Millis time);

// Whether a later look shows that the reported stall is over, though no step has come. A twitch of some other
// thread, or a process that comes and goes, does not.
bool has_eased(const Timeline& timeline, const Stall& reported, const Survey& later);

}  // namespace jobmedic
