#pragma once

// How far a job has come, and how fast it goes.

#include <string_view>

#include "diagnose/job/job.h"

namespace jobmedic {

Headway find_headway(const Job& job);

// A loss curve is recorded only now and then. This takes newer values from the job's last lines, which must
// be whole and reach up to the timeline's end.
void update_losses(const Timeline& timeline, std::string_view last_lines, Headway& headway);

}  // namespace jobmedic
