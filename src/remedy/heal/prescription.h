#pragma once

#include "record/verdict.h"
#include "remedy/treatment.h"

namespace jobmedic {

// What the user would change for good, so that the job runs like this without us. `given` is their command.
std::vector<Message> prescribe(Treatment treatment, const Words& given,
                               const std::vector<LoaderNote>& loaders);

}  // namespace jobmedic
