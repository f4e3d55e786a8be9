#pragma once

// Job -> detectors -> findings -> ranker -> diagnosis -> advice -> verdict. Nothing here reads a clock or a
// file, so the same timeline gives the same verdict.

#include <span>

#include "diagnose/advice/advise.h"
#include "diagnose/diagnosis.h"

namespace jobmedic {

// Of a run, finished or not.
Diagnosis diagnose(const Timeline& timeline);

// Of one job's logs, of which there is at least one.
Diagnosis diagnose(std::span<const LogEvidence> logs, bool said_to_hang);

inline Verdict judge(const Timeline& timeline) { return advise(diagnose(timeline)); }
inline Verdict judge(std::span<const LogEvidence> logs, bool said_to_hang) {
  return advise(diagnose(logs, said_to_hang));
}

}  // namespace jobmedic
