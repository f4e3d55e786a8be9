#pragma once

#include <memory>
#include <optional>

#include "supervise/job/run_setup.h"
#include "supervise/job/signal_gate.h"

namespace jobmedic {

struct JobEnd {
  int exit_status = 0;           // jobmedic's own
  bool interrupted = false;      // the job died of SIGINT
  bool asked_to_end = false;     // by Ctrl-C, a hang-up or a scheduler
  std::optional<Path> record{};  // empty if the job never started
  std::shared_ptr<Fd> hold{};    // under --heal; see healing_hold.h
};

// Runs the job. This process is the one that the shell, Docker or Slurm sees. It stands in for the job
// (signals, stops, exit status) and does nothing else that could fail; it replaces a relay that dies, and
// becomes the job's parent if the keeper does. `signals` is made if it is empty, and serves later runs too.
// Throws Error only before the job has started.
JobEnd supervise(RunOptions options, std::optional<SignalGate>& signals);

// Returns the exit status, unless it dies as the job did.
int end_like(const JobEnd& end);

}  // namespace jobmedic
