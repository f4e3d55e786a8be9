#pragma once

#include "diagnose/diagnosis.h"

namespace jobmedic {

// Fixes that are commands of our own: `check data` where the data may be to blame, and `run --heal` where it
// has something to change.
void add_next_steps(const Diagnosis& diagnosis, Verdict& verdict);

}  // namespace jobmedic
