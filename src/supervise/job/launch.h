#pragma once

#include <optional>
#include <string>

#include "supervise/job/link.h"
#include "supervise/job/run_setup.h"
#include "supervise/job/signal_gate.h"

namespace jobmedic {

inline constexpr int kStallKilled = 124;
inline constexpr int kOwnError = 125;
inline constexpr int kNotExecutable = 126;
inline constexpr int kNotFound = 127;

struct LaunchFailure {
  int exit_status;
  std::string text;
};

// Looks the command up as exec would, so that a typing mistake leaves no record behind.
std::optional<LaunchFailure> check_command(const std::string& name);

// `reason` is as launch gives it.
LaunchFailure describe_failure(const std::string& name, int reason);

struct Launched {
  int pid = -1;
  int failure = 0;  // the errno of exec, or minus that of fork
  int trace_failure = 0;
};

// Starts the job in our own process group, with the signals and descriptors that jobmedic was given.
// The child gives the front its pid itself, so that a keeper killed at this moment does not lose the job.
Launched launch(const RunSetup& setup, const SignalGate& signals, const Link& front);

}  // namespace jobmedic
