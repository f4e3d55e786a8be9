#pragma once

// A bounded look through the folders that a job may write its logs to. It may block.

#include <map>
#include <string>

#include "base/text.h"
#include "base/units.h"

namespace jobmedic {

using NameTest = bool (*)(std::string_view name);

struct SeenFile {
  Bytes size = 0;
  bool has_changed = false;
  bool may_be_new = false;  // its folder has gained or lost an entry
};

struct WalkRoots {
  Words own;           // all of these are searched, the most recently changed folders first
  std::string shared;  // such as /tmp, where only folders that have changed are
};

// By path. Changes count from `since_epoch`.
std::map<std::string, SeenFile> walk_folders(const WalkRoots& roots, Millis since_epoch, NameTest is_wanted);

}  // namespace jobmedic
