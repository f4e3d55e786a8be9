#pragma once

#include "diagnose/finding.h"

namespace jobmedic {

// For a line that says that a device's memory ran out: tells a job that is too big from fragmentation and
// from another tenant. Any other finding is left as it is.
void examine_device_memory(const SignatureMatch& match, Finding& finding);

}  // namespace jobmedic
