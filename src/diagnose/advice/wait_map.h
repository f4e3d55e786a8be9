#pragma once

// The wait graph, cut down to what a person can follow.

#include <vector>

#include "diagnose/stalls/stall.h"
#include "record/verdict.h"

namespace jobmedic {

// Threads that do the same thing in the same place, or the dead process that they wait for.
struct WaitNode {
  Message what;
  bool at_root = false;
  std::vector<std::size_t> awaits{};  // the nodes that could end its wait; itself, for a deadlock within it
};

// Of the timeline's survey, nearest to the lead first. Only a `stall` has a root.
std::vector<WaitNode> map_waits(const Timeline& timeline, const std::optional<Stall>& stall);

}  // namespace jobmedic
