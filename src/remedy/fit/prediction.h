#pragma once

// From probes to a prediction. It reads no clock and no file.

#include "record/fit.h"

namespace jobmedic {

// What to measure next; empty when there is enough.
std::optional<Load> next_probe(const Load& wanted, const std::vector<Probe>& probes);

// A load that `fit` calls safe, and that no probe has run yet. Empty if `room` on this machine is too little
// for it.
std::optional<Load> next_check(const Fit& fit, Bytes room);

// Where checks ran, what is called safe is what they showed.
void hold_to_checks(Fit& fit);

Fit predict(const Load& wanted, std::vector<Probe> probes, Bytes host_limit, std::optional<Bytes> gpu_limit);

}  // namespace jobmedic
