#include "stacks/python/python_fields.h"

#include <utf8proc.h>

#include <array>
#include <cstring>

#include "base/text.h"

namespace jobmedic {
namespace {

constexpr std::size_t kLongestText = 512;

void append_utf8(std::string& text, std::uint32_t point) {
  std::array<utf8proc_uint8_t, 4> bytes{};
  text.append(bytes.begin(),
              bytes.begin() + utf8proc_encode_char(static_cast<utf8proc_int32_t>(point), bytes.data()));
}

}  // namespace

std::string read_text(const Memory& memory, const PythonLayout& layout, Address address) {
  if (layout.minor == kTwoSeven)
    return printable(memory.bytes(address + static_cast<Address>(layout.bytes_data),
                                  std::min(pointer_at(memory, address, layout.bytes_size), kLongestText)));
  const auto header = memory.bytes(address, static_cast<std::size_t>(layout.text_ascii_data));
  const auto state = field<std::uint32_t>(header, layout.text_state);
  const auto bits = [&](int first, unsigned mask) { return (state >> static_cast<unsigned>(first)) & mask; };
  const unsigned width = bits(layout.text_kind_bit, 7);
  if (bits(layout.text_compact_bit, 1) == 0 || !is_one_of(width, {1U, 2U, 4U})) return {};
  const auto length = std::min(field<std::size_t>(header, layout.text_length), kLongestText);
  const int data = bits(layout.text_ascii_bit, 1) != 0 ? layout.text_ascii_data : layout.text_wide_data;
  const auto units = memory.bytes(address + static_cast<Address>(data), length * width);
  std::string text;
  for (std::size_t at = 0; at + width <= units.size(); at += width) {
    std::uint32_t point = 0;
    std::memcpy(&point, &units[at], width);
    append_utf8(text, point);
  }
  return printable(text);
}

}  // namespace jobmedic
