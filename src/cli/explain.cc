#include <unistd.h>

#include "base/error.h"
#include "cli/commands.h"
#include "diagnose/judge.h"
#include "present/json.h"
#include "present/terminal.h"
#include "record/reader.h"
#include "record/store.h"

namespace jobmedic {
namespace {

Path find_record(const std::optional<std::string>& source) {
  const auto store = Store::of_user();
  if (!source) {
    const auto runs = store ? store->newest_first() : std::vector<StoredRun>{};
    if (runs.empty()) throw Error("no run has been recorded yet; start one with: jobmedic run -- COMMAND...");
    return runs.front().folder;
  }
  const Path path = *source;
  std::error_code missing;
  if (const auto run = store && !std::filesystem::exists(path, missing) ? store->find(*source) : std::nullopt)
    return run->folder;
  const bool inside_record = path.filename() == kEventsFile || path.filename() == kVerdictFile;
  return inside_record ? std::filesystem::absolute(path, missing).parent_path() : path;
}

}  // namespace

int explain_command(const std::optional<std::string>& source, bool json) {
  const Path folder = find_record(source);
  const Timeline timeline = read_record(folder);
  const Verdict verdict = judge(timeline);
  print(json ? verdict_json(verdict, timeline.run)
             : render_verdict(verdict, timeline.run, folder, Style::of(STDOUT_FILENO)));
  return verdict.is_fault() ? kProblemFound : kNothingWrong;
}

}  // namespace jobmedic
