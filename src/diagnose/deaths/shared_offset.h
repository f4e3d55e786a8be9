#pragma once

#include "diagnose/finding.h"

namespace jobmedic {

// A worker fails on a sound file, because the other workers move the offset that it reads at. `match` is what
// the error would be taken for otherwise.
std::optional<Finding> examine_shared_offset(const Job& job, const Death& death, const SignatureMatch* match);

}  // namespace jobmedic
