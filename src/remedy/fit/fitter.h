#pragma once

#include <functional>

#include "remedy/fit/probe_run.h"

namespace jobmedic {

struct FitOptions {
  Words command;
  ProbeRules rules;
  Load wanted;  // where it differs from the command's own
  std::optional<Bytes> host_limit;
  std::optional<Bytes> gpu_limit;
};

// Probes the job until a prediction can be made. Throws Error if the job fails for a reason other than
// memory.
std::variant<Fit, Interruption> fit_job(const FitOptions& options,
                                        const std::function<void(const Probe&)>& on_probe);

}  // namespace jobmedic
