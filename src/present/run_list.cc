#include "present/run_list.h"

#include <algorithm>

#include "present/wording.h"

namespace jobmedic {

std::vector<FailureGroup> group_runs(const RunList& list) {
  const auto is_running = [](const ListedRun& listed) { return listed.verdict.state == RunState::running; };
  std::vector<FailureGroup> groups;
  for (const auto& listed : list) {
    const auto print = fingerprint(listed.verdict);
    auto group = std::ranges::find_if(groups, [&](const FailureGroup& other) {
      return other.fingerprint == print && is_running(*other.runs.front()) == is_running(listed);
    });
    if (group == groups.end()) group = groups.insert(group, {.fingerprint = print, .runs = {}});
    group->runs.push_back(&listed);
  }
  return groups;
}

}  // namespace jobmedic
