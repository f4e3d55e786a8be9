#pragma once

// When a job's threads are worth a look, and which are worth a closer one.

#include "diagnose/stalls/stall.h"

namespace jobmedic {

enum class Urgency : std::uint8_t { not_yet, if_affordable, now };

// A job that keeps its rhythm is never looked at. `reported` says that a stall stands.
Urgency urgency_of_look(const Timeline& timeline, Millis now, Millis looked_at, bool reported);

// Threads that spin or poll while the job is suspected of a stall.
Actors threads_to_sample(const Stall& stall);

}  // namespace jobmedic
