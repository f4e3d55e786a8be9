#pragma once

#include "remedy/heal/planner.h"
#include "supervise/job/run_setup.h"

namespace jobmedic {

// Runs the job, and after each failure that something can be done about, runs it again with that done.
// Returns jobmedic's exit status, which is that of the last attempt, or 1 if that hid its failure.
// Throws Error only before the first.
int heal(RunOptions options, const HealOptions& healing);

}  // namespace jobmedic
