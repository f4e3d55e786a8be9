#pragma once

#include "diagnose/death.h"
#include "record/verdict.h"

namespace jobmedic {

// What followed from the culprit's death.
void add_consequences(const Timeline& timeline, const Deaths& deaths, const Death& culprit, Verdict& verdict);

// What is worth knowing but is not the cause. `culprit` may be null.
void add_warnings(const Timeline& timeline, const Deaths& deaths, const Death* culprit, Verdict& verdict);

void add_gaps(const Timeline& timeline, const Death* culprit, Verdict& verdict);

}  // namespace jobmedic
