#pragma once

// How a watched job came to a stop. All is empty for one that goes on, or has ended well.

#include "diagnose/job/death.h"
#include "diagnose/stalls/stall.h"
#include "record/verdict.h"

namespace jobmedic {

struct Ending {
  std::optional<Stall> stall;            // that it is in, or was in when it was ended
  std::optional<Millis> stall_ended_at;  // by someone else
  std::optional<Death> death;            // that explains the stop; of a process, or of a thread
  const Death* dead_process = nullptr;   // the same among the job's deaths, unless it was a thread's
  const SignalReceived* signal = nullptr;
  bool failed = false;  // by its own exit status
};

Ending find_ending(const Timeline& timeline, const Deaths& deaths, RunState state);

// Stands for the job as a whole, where no death is on record.
Death whole_job(const Timeline& timeline, Millis time);

}  // namespace jobmedic
