#pragma once

// From probes to a prediction. It reads no clock and no file.

#include "record/fit.h"

namespace jobmedic {

// What to measure next; empty when there is enough.
std::optional<Load> next_probe(const Load& wanted, const std::vector<Probe>& probes);

Fit predict(const Load& wanted, std::vector<Probe> probes, Bytes host_limit, std::optional<Bytes> gpu_limit);

}  // namespace jobmedic
