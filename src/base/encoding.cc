#include "base/encoding.h"

#include <iconv.h>
#include <utf8proc.h>

#include <bit>
#include <cstdint>

namespace jobmedic {

Decoded to_text(std::string_view bytes, const char* encoding) {
  // No byte of any encoding takes more in UTF-8.
  std::size_t room = 3 * bytes.size();
  std::string text(room, '\0');
  char* from = const_cast<char*>(bytes.data());  // NOLINT(*-const-cast): iconv only reads it
  char* to = text.data();
  std::size_t left = bytes.size();
  if (iconv_t state = ::iconv_open("UTF-8", encoding); std::bit_cast<std::intptr_t>(state) != -1) {
    ::iconv(state, &from, &left, &to, &room);
    ::iconv_close(state);
  }
  text.resize(text.size() - room);
  return {std::move(text), bytes.substr(bytes.size() - left)};
}

const char* marked_utf16(std::string_view start) {
  if (start.starts_with("\xFF\xFE")) return "UTF-16LE";
  return start.starts_with("\xFE\xFF") ? "UTF-16BE" : nullptr;
}

bool is_utf8(std::string_view bytes) {
  while (!bytes.empty()) {
    utf8proc_int32_t code = static_cast<unsigned char>(bytes[0]);
    const auto* first = reinterpret_cast<const utf8proc_uint8_t*>(bytes.data());
    const auto length = code < 0x80 ? 1 : ::utf8proc_iterate(first, std::ssize(bytes), &code);
    if (length < 0 || code == 0) return false;
    bytes.remove_prefix(static_cast<std::size_t>(length));
  }
  return true;
}

}  // namespace jobmedic
