#include "base/error.h"
#include "cli/commands.h"
#include "supervise/front.h"

namespace jobmedic {

int run_command(RunArguments arguments) {
  RunOptions options{.command = std::move(arguments.command),
                     .record = arguments.record,
                     .kill_on_stall = arguments.on_stall == "kill",
                     .capture = !arguments.no_capture,
                     .strict = arguments.strict};
  if (!options.kill_on_stall && arguments.on_stall != "report") {
    throw Error("--on-stall takes `report` or `kill`, not `" + arguments.on_stall + "`");
  }
  if (arguments.stall_after) {
    options.stall_after = parse_duration(*arguments.stall_after);
    if (!options.stall_after || *options.stall_after <= 0ms) {
      throw Error("--stall-after takes a duration such as 90s, 10m or 1h30m, not `" + *arguments.stall_after +
                  "`");
    }
  }
  if (options.record && options.record->empty())
    throw Error("--record needs a folder, and was given an empty name");
  if (options.command.empty()) throw Error("no command to run; use: jobmedic run [options] -- COMMAND...");
  return supervise(std::move(options));
}

}  // namespace jobmedic
