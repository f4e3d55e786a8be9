#pragma once

#include "supervise/run_setup.h"

namespace jobmedic {

// Runs the job and returns jobmedic's exit status. This process is the one that the shell, Docker or Slurm
// sees. It stands in for the job (signals, stops, exit status) and does nothing else that could fail;
// it replaces a relay that dies, and becomes the job's parent if the keeper does.
// Throws Error only before the job has started.
int supervise(RunOptions options);

}  // namespace jobmedic
