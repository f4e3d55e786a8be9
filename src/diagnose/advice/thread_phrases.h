#pragma once

#include <span>

#include "diagnose/stalls/wait_graph.h"
#include "record/verdict.h"

namespace jobmedic {

// "train.py (pid 7)", "thread 9 of train.py (pid 7)"; for several, "3 workers" or "2 threads of ...".
Argument whose(const Actors& alike);

// "waiting for a lock", "computing" and so on.
Message activity(const ThreadView& thread);

Argument stream_phrase(Stream stream);
Argument locker_phrase(const Locker& locker);

// "load (data.py:8)", where the job's own code has got to.
Argument place_phrase(std::span<const Frame> stack);

// The library function that the job's own code has called, then its own frames outwards.
Argument own_call_path(std::span<const Frame> stack);

// Whether the stack shows more than which system call it is in.
bool has_place(const Actor& actor);

// Threads that do the same thing in the same place, in their order.
std::vector<Actors> group_alike(const Actors& actors);

// One piece of evidence: who, what they are doing, and where.
Note describe(const Actors& alike);

}  // namespace jobmedic
