#pragma once

#include <re2/re2.h>

#include <string_view>

namespace jobmedic {

// Older releases of RE2 take no string_view.
inline re2::StringPiece piece(std::string_view text) { return {text.data(), text.size()}; }

inline bool holds(std::string_view text, const RE2& expression) {
  return RE2::PartialMatch(piece(text), expression);
}

}  // namespace jobmedic
