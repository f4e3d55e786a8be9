#pragma once

// What only some roots of a stall have to show: a lock's taker, a task, a pattern, the ranks that came.

#include "diagnose/stalls/stall.h"
#include "record/verdict.h"

namespace jobmedic {

// For the messages of its summary and fixes. `first` is the culprit that they speak of.
std::vector<std::pair<std::string, Argument>> particular_arguments(const Timeline& timeline,
                                                                   const Blockage& blockage,
                                                                   const Actor& first);

void add_particulars(const Timeline& timeline, const Stall& stall, const Actor& first, Verdict& verdict);

// Null if its event loop has none.
const Task* dead_task_of(const Actor& actor);
const Task* main_task_of(const Actor& actor);

}  // namespace jobmedic
