#include "supervise/recorder/attach.h"

#include "cli/commands.h"

namespace jobmedic {

int attach_command(const AttachArguments& arguments, bool json) {
  constexpr Millis kUsualWatch = 8s;
  const auto pid = parse_pid(arguments.pid);
  if (!pid)
    throw Error("attach takes a process id, not `" + arguments.pid + "`; `pgrep -af python` lists some");
  const auto [folder, timeline] =
      attach({.pid = *pid,
              .duration = duration_option("--for", arguments.duration).value_or(kUsualWatch),
              .stall_after = duration_option("--stall-after", arguments.stall_after),
              .record = folder_option(arguments.record),
              .log = arguments.log,
              .sample_calls = arguments.sample_calls,
              .signatures = rules_option(arguments.rules)});
  return print_verdict(timeline, folder, json);
}

}  // namespace jobmedic
