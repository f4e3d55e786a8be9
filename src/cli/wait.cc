#include <unistd.h>

#include <thread>

#include "cli/commands.h"
#include "cli/followed_run.h"
#include "cli/live_runs.h"
#include "present/json.h"
#include "record/reader.h"

namespace jobmedic {
namespace {

constexpr int kTimedOut = 124;
constexpr Millis kLookEvery = 100ms;
constexpr Millis kLongestWaitForRecord = 10s;

using FollowedRuns = std::vector<FollowedRun>;

Words ids_of(const std::vector<Path>& records) {
  Words ids;
  for (const Path& record : records) ids.push_back(read_header(record).value_or(RunStarted{}).id);
  return ids;
}

// In `run ... & wait` we may come first, and find the record of the run before. Its verdict is not the one
// that is meant, so a run that is not being recorded gets a moment to be replaced.
std::vector<Path> find_awaited(const std::optional<std::string>& source, Millis timeout) {
  const Stopwatch waited;
  auto records = await_records(source, std::min(timeout, kLongestWaitForRecord));
  const Words first_ids = ids_of(records);
  // The latest run may be one that goes on beside the one that is starting.
  const auto is_meant = [&] {
    return ids_of(records) != first_ids ||
           (source && (first_ids == Words{*source} || std::ranges::all_of(records, is_being_recorded)));
  };
  while (!is_meant() && waited.elapsed() < std::min(timeout, kStartUpTime)) {
    std::this_thread::sleep_for(kLookEvery);
    records = await_records(source, kStartUpTime);
  }
  return await_records(source, kStartUpTime);
}

// Of several nodes, one fault is enough.
bool has_outcome(FollowedRuns& runs) {
  bool all_over = true;
  for (FollowedRun& run : runs) {
    const auto state = run.look();
    if (state == FollowedRun::State::at_fault) return true;
    if (state == FollowedRun::State::over && run.has_fault()) return true;
    all_over = all_over && state == FollowedRun::State::over;
  }
  return all_over;
}

// Nodes start one by one.
void add_late_nodes(const Path& folder, FollowedRuns& runs) {
  for (const Path& record : find_records(folder)) {
    if (std::ranges::count(runs, record, &FollowedRun::home) == 0 && read_header(record))
      runs.emplace_back(record);
  }
}

int print_outcome(FollowedRun& run, bool timed_out, bool json) {
  if (timed_out) run.refresh();
  const RunStatus status = status_of(run.timeline(), run.record());
  const auto& [header, record, verdict] = status.listed;
  const Style style = Style::of(STDOUT_FILENO);
  if (json) {
    print(verdict_json(verdict, header));
  } else {
    print(timed_out ? render_status(status, style) : render_verdict(verdict, header, record, style));
  }
  return verdict.is_fault() ? kProblemFound : kNothingWrong;
}

}  // namespace

int wait_command(const std::optional<std::string>& source, const std::optional<std::string>& timeout_text,
                 bool json) {
  const Millis timeout = duration_option("--timeout", timeout_text).value_or(Millis::max());
  const Stopwatch waited;
  FollowedRuns runs;
  for (const Path& record : find_awaited(source, timeout)) runs.emplace_back(record);
  const bool of_nodes = source && runs.front().home().parent_path() == (Path(*source) / "").parent_path();

  bool timed_out = false;
  while (!has_outcome(runs)) {
    timed_out = waited.elapsed() >= timeout;
    if (timed_out) break;
    std::this_thread::sleep_for(kLookEvery);
    if (of_nodes) add_late_nodes(source.value_or(""), runs);
  }
  const int status = of_nodes ? explain_command({.sources = {source.value_or("")}}, json)
                              : print_outcome(runs.front(), timed_out, json);
  return timed_out ? kTimedOut : status;
}

}  // namespace jobmedic
