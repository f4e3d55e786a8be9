#pragma once

#include <string>
#include <string_view>

namespace jobmedic {

inline constexpr std::string_view kBom = "\xEF\xBB\xBF";

struct Decoded {
  std::string text;       // UTF-8
  std::string_view rest;  // from the first character that is invalid or unfinished
};

// The one place where bytes become text. All are left over if the system has no iconv table for `encoding`.
Decoded to_text(std::string_view bytes, const char* encoding);

// The kind of UTF-16 that a byte-order mark at the start declares, or null.
const char* marked_utf16(std::string_view start);

// Whether it is valid UTF-8 without a zero byte.
bool is_utf8(std::string_view bytes);

}  // namespace jobmedic
