#include <unistd.h>

#include "base/error.h"
#include "cli/commands.h"
#include "diagnose/judge.h"
#include "present/json.h"
#include "present/terminal.h"
#include "record/reader.h"
#include "record/store.h"

namespace jobmedic {

// Each record is judged anew, so old runs and runs that were cut off are grouped by today's rules.
int list_command(bool json) {
  RunList list;
  const auto store = Store::of_user();
  for (auto& [folder, header] : store ? store->newest_first() : std::vector<StoredRun>{}) {
    try {
      list.push_back({.run = std::move(header), .record = folder, .verdict = judge(read_record(folder))});
    } catch (const Error& error) {
      write_all(STDERR_FILENO, std::string("jobmedic: ") + error.what() + "\n");
    }
  }
  print(json ? runs_json(list) : render_runs(list, Style::of(STDOUT_FILENO)));
  return kNothingWrong;
}

}  // namespace jobmedic
