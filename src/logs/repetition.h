#pragma once

#include <string_view>
#include <unordered_set>

namespace jobmedic {

// Tells the lines that say nothing new. Other numbers are news, except in a complaint.
class Repetition {
 public:
  bool repeats(std::string_view line, bool is_of_an_error);

 private:
  std::unordered_set<std::size_t> lines_;
  std::unordered_set<std::size_t> shapes_;
};

}  // namespace jobmedic
