#include <unistd.h>

#include "cli/commands.h"
#include "diagnose/advice/stack_groups.h"
#include "present/json.h"
#include "present/stack_text.h"
#include "supervise/recorder/inspection.h"

namespace jobmedic {

int stacks_command(const std::string& source, bool python_only, bool json) {
  const auto pid = parse_pid(source);
  const Timeline timeline = pid ? inspect_tree(*pid, !python_only) : read_source(find_source(source));
  const StackListing listing = list_stacks(timeline);
  if (!pid && listing.groups.empty())
    throw Error(printable(source) +
                " holds no stacks: they are kept for a stall, and for a crash under --trace");
  print(json ? stacks_json(listing) : render_stacks(listing, Style::of(STDOUT_FILENO)));
  return kNothingWrong;
}

}  // namespace jobmedic
