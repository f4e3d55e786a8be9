#pragma once

#include <string_view>
#include <unordered_set>

namespace jobmedic {

// Tells the lines that are no sign of progress: complaints, and those that have come before.
class Repetition {
 public:
  bool repeats(std::string_view line, bool is_of_an_error);

 private:
  std::unordered_set<std::size_t> lines_;
};

}  // namespace jobmedic
