#pragma once

#include <map>

#include "probe/scripts/call_sites.h"
#include "record/timeline.h"

namespace jobmedic {

// Adds to the end of each failed process what the script that ran it does about that. A script is read only
// once something that it ran has failed.
class ScriptWatch {
 public:
  void update(const Timeline& timeline, Events& events);

 private:
  struct Script {
    std::string path{};  // empty for one on the command line
    std::string text{};
    bool is_shell = false;
    bool was_read = false;
    CallSites sites{};
  };

  void meet(const ProcessSeen& process);
  std::optional<Handling> handling_of(const ProcessSeen& child, const ProcessSeen& parent);

  std::map<Words, Script> scripts_;  // by command, which a subshell shares
};

}  // namespace jobmedic
