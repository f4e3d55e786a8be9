#pragma once

// Cuts a shell script into words and operators. Comments, here-documents and redirections are left out.

#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"

namespace jobmedic {

struct ShellToken {
  std::string text;         // without quotes, and with kAnything for each expansion
  std::string_view source;  // as it is written
  bool is_operator = false;
  bool is_redirected = false;                // its output goes to a file that is no log
  std::vector<std::string_view> commands{};  // the scripts of its $(...)
};

// The tokens point into `script`. A line's end is the operator ";".
std::vector<ShellToken> shell_tokens(std::string_view script);

}  // namespace jobmedic
