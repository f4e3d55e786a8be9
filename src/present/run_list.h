#pragma once

#include <string>
#include <vector>

#include "record/verdict.h"

namespace jobmedic {

struct ListedRun {
  RunStarted run;
  std::string record;
  Verdict verdict;
};

using RunList = std::vector<ListedRun>;  // newest first

// Runs that failed in the same way. Healthy runs form one group, and running ones another.
struct FailureGroup {
  std::string fingerprint;
  std::vector<const ListedRun*> runs;
};

// The group with the newest run comes first.
std::vector<FailureGroup> group_runs(const RunList& list);

}  // namespace jobmedic
