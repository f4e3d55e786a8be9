#pragma once

// Shared memory, disks, descriptors and threads.

#include "diagnose/finding.h"

namespace jobmedic {

// Empty if the line names none of these.
std::optional<Finding> examine_named_limit(const Job& job, const Death& death, const SignatureMatch& match);

// One that no line names, and that the samples show was reached.
std::optional<Finding> find_reached_limit(const Job& job, const Death& death);

}  // namespace jobmedic
