// Every process that /proc shows, read afresh, for those who must not miss one that has just started.
#pragma once

#include <map>
#include <optional>
#include <utility>

#include "probe/process/proc_files.h"

namespace jobmedic {

std::optional<ProcStat> stat_of(int pid);

// Each with its pid. Empty if /proc belongs to another pid namespace.
std::multimap<int, std::pair<int, ProcStat>> processes_by_parent();

// Whether we have any, alive or not yet collected.
bool has_children();

}  // namespace jobmedic
