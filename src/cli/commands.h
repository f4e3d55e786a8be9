#pragma once

// Each command returns the exit status, or throws Error with the line to show.

#include <string>

#include "supervise/run_setup.h"

namespace jobmedic {

inline constexpr int kNothingWrong = 0;
inline constexpr int kProblemFound = 1;
inline constexpr int kBadInput = 2;

struct RunArguments {
  Words command;
  std::optional<std::string> record;
  std::optional<std::string> stall_after;
  std::string on_stall = "report";
  bool no_capture = false;
  bool strict = false;
};

int run_command(RunArguments arguments);
int explain_command(const std::optional<std::string>& source, bool json);
int list_command(bool json);
int causes_command(const std::optional<std::string>& id, bool json);

// To standard output.
void print(const std::string& text);

}  // namespace jobmedic
