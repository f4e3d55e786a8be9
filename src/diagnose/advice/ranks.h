#pragma once

#include "diagnose/ranks/collectives.h"
#include "record/verdict.h"

namespace jobmedic {

// "rank 2", "rank 2 on n1", or "ranks 0-3, 6".
Argument ranks_phrase(std::vector<int> ranks, const std::string& host = "");

// The odd groups first, and the largest last.
std::vector<Note> describe_groups(const Standoff& standoff);

// Names the odd rank and its line.
Verdict account_of_standoff(const Standoff& standoff);

}  // namespace jobmedic
