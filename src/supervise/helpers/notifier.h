#pragma once

// Runs the user's --notify command. The job's text reaches it only on standard input and in variables, so
// none of it is ever read by a shell.

#include <string>

#include "record/folder.h"
#include "supervise/job/signal_gate.h"

namespace jobmedic {

// Does not wait. `event` is "fault" or "end". Returns the pid of a helper that ends within half a minute.
int start_notifier(const std::string& command, const char* event, const Path& record,
                   const SignalGate& signals);

// Waits for it, unless someone asks us to end.
void notify_of_end(const std::string& command, const Path& record, const SignalGate& signals);

}  // namespace jobmedic
