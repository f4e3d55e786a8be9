#pragma once

#include "diagnose/job/death.h"

namespace jobmedic {

// The line of output that names why this process died, or null.
const SignatureMatch* fatal_signature(const Timeline& timeline, const Death& death);

// The first line naming a cause since `from` that no progress followed, or null.
const SignatureMatch* unrecovered_signature(const Timeline& timeline, Millis from, Millis to);

}  // namespace jobmedic
