#pragma once

#include "diagnose/diagnosis.h"

namespace jobmedic {

// Puts a diagnosis into messages: the last step, from which nothing is read back.
Verdict advise(const Diagnosis& diagnosis);

}  // namespace jobmedic
