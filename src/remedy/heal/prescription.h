#pragma once

#include "record/verdict.h"
#include "remedy/heal/planner.h"

namespace jobmedic {

// What the user would change for good, so that the job runs like this without us. `given` is their command.
std::vector<Message> prescribe(Treatment treatment, const Words& given, const LoaderNotes& notes,
                               const KnownSettings& settings);

}  // namespace jobmedic
