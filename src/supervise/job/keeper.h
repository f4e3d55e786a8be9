#pragma once

#include "supervise/job/link.h"
#include "supervise/job/run_setup.h"
#include "supervise/job/signal_gate.h"

namespace jobmedic {

// The body of the job's parent process. Its main thread only reaps and passes on signals, so it never waits
// on a disk; a second thread records. The recorder lives here because only an ancestor inherits orphans, and
// under Yama only an ancestor may read a process. The process ends with an Outcome as its exit code.
int keep_job(RunSetup& setup, const SignalGate& signals, Link& front);

}  // namespace jobmedic
