#include <unistd.h>

#include "cli/commands.h"
#include "hostcheck/host_checks.h"
#include "hostcheck/host_survey.h"
#include "present/json.h"
#include "present/terminal.h"

namespace jobmedic {

int check_host_command(const CheckHostArguments& arguments, bool json) {
  const HostFacts facts =
      survey_host(arguments.python, count_option("--workers", arguments.workers, 0, kMostWorkers));
  const auto* failure = std::get_if<NoPython>(&facts.python);
  if (arguments.python && failure != nullptr && *failure == NoPython::absent)
    throw Error("--python needs a Python 3 that runs, and `" + *arguments.python + "` is not one");
  const Checks checks = check_host(facts);
  print(json ? checks_json(checks) : render_checks(checks, Style::of(STDOUT_FILENO)));
  return std::ranges::count(checks, CheckStatus::problem, &Check::status) > 0 ? kProblemFound : kNothingWrong;
}

}  // namespace jobmedic
