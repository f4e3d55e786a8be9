#pragma once

#include <string>

#include "logs/signature_matcher.h"
#include "record/log_evidence.h"

namespace jobmedic {

// Reads a log, a table of metrics, an event file, a pasted report or a notebook to its end, in bounded
// memory. Throws Error if it is none.
LogEvidence read_log(int fd, const std::string& name, SignatureMatcher& matcher);

}  // namespace jobmedic
