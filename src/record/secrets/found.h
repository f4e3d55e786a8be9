#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

namespace jobmedic {

inline constexpr std::string_view kMask = "***";

namespace secrets {

inline constexpr auto kNowhere = std::string_view::npos;

// How much a name says about its value. The less it says, the more the value must look the part.
enum class Secrecy : std::uint8_t {
  none,
  doubtful,  // "key" is as often a metric's or a sample's
  likely,    // "token" is as often a tokenizer's
  certain,   // "api_key"
  phrase,    // "password", whose value may hold spaces
};

struct Secret {
  std::string_view text;  // a part of what was searched
  bool memorable = true;  // sure enough to be masked elsewhere too
};
using Found = std::vector<Secret>;

// What a line has announced for the lines below it.
struct Sequel {
  enum class Kind : std::uint8_t { nothing, private_key, block, items, pair_value, argument, column };

  Kind kind = Kind::nothing;
  Secrecy secrecy = Secrecy::none;
  std::size_t position = 0;  // the name's indentation, or its column in a table
  int lines = 0;             // that have followed
};

}  // namespace secrets
}  // namespace jobmedic
