#pragma once

#include "record/events.h"
#include "record/folder.h"

namespace jobmedic {

// Reads what the hook of --inspect writes: one event a line.
class HookFeed {
 public:
  explicit HookFeed(std::optional<Path> file) : file_(std::move(file)) {}

  void read(Millis now, Events& events);

 private:
  std::optional<Path> file_;
  off_t offset_ = 0;
};

}  // namespace jobmedic
