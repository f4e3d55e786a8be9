#pragma once

#include <variant>

#include "base/clock.h"
#include "record/events.h"

namespace jobmedic {

inline constexpr const char* kGpuHelper = "jm-gpu";
inline constexpr Millis kGpuSampleInterval = 1s;

// The body of jm-gpu. It writes events to `pipe` until that is closed: a sample every second, another
// whenever a device's memory moves, and each Xid.
int sample_gpus(int pipe, const Stopwatch& clock);

// One sample, taken in a child that is abandoned if the driver does not answer.
std::variant<GpuSample, Gap> read_gpus_once(Millis patience);

// Says who each process is, unless it is known to be the job's.
void identify_tenants(GpuSample& sample);

}  // namespace jobmedic
