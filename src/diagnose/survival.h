#pragma once

#include "diagnose/finding.h"

namespace jobmedic {

// Puts each job's lines in the order in which they were printed, and marks those that it went on after.
void order_and_mark_survived(Findings& findings);

}  // namespace jobmedic
