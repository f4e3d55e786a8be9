// The three formats are described in CPython's lnotab_notes.txt and InternalDocs/code_objects.md.

#include "stacks/python/python_lines.h"

#include <cstdint>

namespace jobmedic {
namespace {

unsigned take_byte(std::string_view& table) {
  if (table.empty()) return 0;
  const auto byte = static_cast<unsigned char>(table.front());
  table.remove_prefix(1);
  return byte;
}

Count as_signed(unsigned byte) { return byte < 128 ? Count{byte} : Count{byte} - 256; }

Count from_lnotab(std::string_view table, Count line, Count byte_offset, bool goes_back) {
  for (Count reached = 0; !table.empty();) {
    reached += take_byte(table);
    if (reached > byte_offset) break;
    line += goes_back ? as_signed(take_byte(table)) : Count{take_byte(table)};
  }
  return line;
}

Count from_ranges(std::string_view table, Count line, Count byte_offset) {
  constexpr Count kNoLine = -128;
  for (Count reached = 0; !table.empty() && reached <= byte_offset;) {
    reached += take_byte(table);
    if (const Count change = as_signed(take_byte(table)); change != kNoLine) line += change;
  }
  return line;
}

// Six bits to a byte, lowest first; the lowest bit of all is the sign.
Count take_signed_varint(std::string_view& table) {
  std::uint64_t value = 0;
  for (unsigned shift = 0; shift < 36; shift += 6) {
    const unsigned byte = take_byte(table);
    value |= std::uint64_t{byte & 63U} << shift;
    if ((byte & 64U) == 0) break;
  }
  const auto size = static_cast<Count>(value >> 1U);
  return (value & 1U) != 0 ? -size : size;
}

Count from_locations(std::string_view table, Count line, Count unit) {
  for (Count reached = 0; !table.empty() && reached <= unit;) {
    const unsigned head = take_byte(table);
    // Only an entry's first byte has the top bit, so columns can be passed over unread.
    if ((head & 128U) == 0) continue;
    const unsigned form = (head >> 3U) & 15U;
    reached += (head & 7U) + 1;
    if (form == 11 || form == 12) line += form - 10;
    if (form == 13 || form == 14) line += take_signed_varint(table);
  }
  return line;
}

}  // namespace

Count python_line(int minor, std::string_view table, Count first_line, Count instruction) {
  if (minor <= 9) return from_lnotab(table, first_line, instruction, minor >= 6);
  return minor == 10 ? from_ranges(table, first_line, instruction * 2)
                     : from_locations(table, first_line, instruction);
}

}  // namespace jobmedic
