#pragma once

#include <optional>
#include <string_view>

#include "record/events.h"

namespace jobmedic {

// Reads the Python tracebacks of one writer, line by line. Lines of other writers may come between.
class TracebackParser {
 public:
  // Returns a traceback when this line completes it. The caller fills in its time, quote and rank.
  std::optional<Traceback> read(std::string_view line, Count line_number);

  // Whether the last line was a frame or the source code under one, and so says nothing about what happened.
  [[nodiscard]] bool in_frame() const { return in_frame_; }

 private:
  void begin(Count line_number, bool chained);
  void note_introduction(std::string_view line, Count line_number);
  std::optional<Traceback> read_ending(std::string_view line, Count line_number);

  std::optional<Traceback> open_;
  bool headless_ = false;  // a SyntaxError in the main script has no "Traceback" line
  bool in_frame_ = false;
  int foreign_lines_ = 0;

  Thrower thrower_ = Thrower::main;
  bool chain_announced_ = false;
  Count introduced_at_ = 0;
};

}  // namespace jobmedic
