#pragma once

#include "record/timeline.h"
#include "record/verdict.h"

namespace jobmedic {

// An all-clear is a claim too, so its summary says what was not watched. Does nothing to a fault.
void qualify_all_clear(const Timeline& timeline, Verdict& verdict);

}  // namespace jobmedic
