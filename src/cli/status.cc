#include <unistd.h>

#include "cli/commands.h"
#include "cli/live_runs.h"
#include "present/json.h"
#include "record/reader.h"
#include "record/store.h"
#include "supervise/job/healing_hold.h"

namespace jobmedic {
namespace {

std::vector<RunStatus> live_statuses() {
  std::vector<RunStatus> statuses;
  std::set<std::string> superseded;
  const auto store = Store::of_user();
  for (const auto& [folder, header] : store ? store->newest_first() : std::vector<StoredRun>{}) {
    const bool has_successor = superseded.contains(header.id);
    for (const Attempt& attempt : header.attempts) superseded.insert(attempt.run);
    if (has_successor || (!is_being_recorded(folder) && !is_held_for_healing(folder))) continue;
    try {
      const Timeline timeline = read_record(folder);
      RunStatus status = status_of(timeline, folder);
      if (!timeline.ended || status.between_attempts) statuses.push_back(std::move(status));
    } catch (const Error& error) {
      write_all(STDERR_FILENO, std::string("jobmedic: ") + error.what() + "\n");
    }
  }
  return statuses;
}

}  // namespace

int status_command(const std::optional<std::string>& source, bool json) {
  std::vector<RunStatus> statuses;
  bool is_one_run = false;
  if (source) {
    const auto records = await_records(source, kStartUpTime);
    is_one_run = records.front() == find_source(source);
    for (const Path& record : records) statuses.push_back(status_of(read_record(record), record));
  } else {
    statuses = live_statuses();
  }
  RunList runs;
  for (const RunStatus& status : statuses) runs.push_back(status.listed);
  if (json) {
    print(is_one_run ? verdict_json(runs.front().verdict, runs.front().run) : verdicts_json(runs));
  } else {
    print(render_statuses(statuses, Style::of(STDOUT_FILENO)));
  }
  const bool fault = std::ranges::any_of(runs, [](const ListedRun& run) { return run.verdict.is_fault(); });
  return fault ? kProblemFound : kNothingWrong;
}

}  // namespace jobmedic
