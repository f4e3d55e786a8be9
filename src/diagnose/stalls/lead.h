// Which of a job's processes does its work.
#pragma once

#include <set>

#include "diagnose/stalls/wait_graph.h"

namespace jobmedic {

// The processes that wrote something when the last step appeared. The job's output does not say who printed
// it, but the samples say who wrote. Empty until a sample has followed that step.
std::set<ProcessId> find_step_makers(const Timeline& timeline, Millis time);

// The main thread whose wait keeps the job from going on. There must be actors.
Actor choose_lead(const Timeline& timeline, const Actors& actors, Millis time);

}  // namespace jobmedic
