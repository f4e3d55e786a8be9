#include "base/text.h"

#include <fmt/core.h>
#include <utf8proc.h>

#include <cctype>
#include <charconv>

namespace jobmedic {
namespace {

constexpr std::string_view kSpace = " \t\r\n";

bool is_continuation(char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80; }

struct Character {
  utf8proc_int32_t code = -1;  // negative for a byte that starts no valid one
  std::size_t length = 1;
};

Character character_at(std::string_view text) {
  Character first;
  const auto length = ::utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                         std::ssize(text), &first.code);
  return length > 0 ? Character{first.code, static_cast<std::size_t>(length)} : Character{};
}

// The length of the printable character that starts `text`, or 0.
std::size_t printable_length(std::string_view text) {
  if ((text[0] >= ' ' && text[0] <= '~') || text[0] == '\t') return 1;
  constexpr utf8proc_int32_t kLastControl = 0x9F;
  const auto [code, length] = character_at(text);
  return code > kLastControl ? length : 0;
}

std::string shell_quote(std::string_view word) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c >= 0x80 ||
           std::string_view("_@%+=:,./-").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return std::string(word);
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + "'";
}

}  // namespace

std::string_view trim(std::string_view text) {
  const auto first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = lower_case(c);
  return lower;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  while (!text.empty()) {
    const auto end = std::min(text.find(separator), text.size());
    if (end > 0) pieces.push_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return pieces;
}

std::optional<std::int64_t> parse_int(std::string_view text) {
  text = trim(text);
  std::int64_t value = 0;
  const auto [rest, failure] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (failure != std::errc{} || rest != text.data() + text.size()) return std::nullopt;
  return value;
}

std::optional<std::uint64_t> parse_hex(std::string_view text) {
  text = trim(text);
  if (text.starts_with("0x")) text.remove_prefix(2);
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, 16);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

std::optional<std::int64_t> keyed_number(std::string_view text, std::string_view key) {
  for (auto at = text.find(key); at != std::string_view::npos; at = text.find(key, at + 1)) {
    const auto rest = text.substr(at + key.size());
    const auto value_at = rest.find_first_not_of(": \t");
    if ((at > 0 && text[at - 1] != '\n') || value_at == 0 || value_at == std::string_view::npos) continue;
    return parse_int(rest.substr(value_at, rest.find_first_of(kSpace, value_at) - value_at));
  }
  return std::nullopt;
}

bool is_within(std::string_view path, std::string_view folder) {
  if (folder.ends_with('/')) folder.remove_suffix(1);
  return path.starts_with(folder) && (path.size() == folder.size() || path[folder.size()] == '/');
}

bool is_printable(std::string_view text) {
  // Without an early exit, so that the compiler can test many bytes at once.
  unsigned char unusual = 0;
  for (const char c : text)
    unusual |= static_cast<unsigned char>(static_cast<unsigned char>(c - ' ') > '~' - ' ');
  if (unusual == 0) return true;
  while (true) {
    text = {std::ranges::find_if(text, [](char c) { return c < ' ' || c > '~'; }), text.end()};
    if (text.empty()) return true;
    const auto length = printable_length(text);
    if (length == 0) return false;
    text.remove_prefix(length);
  }
}

std::string_view first_character(std::string_view text) {
  std::size_t length = 1;
  while (length < text.size() && is_continuation(text[length])) ++length;
  return text.substr(0, length);
}

std::size_t display_width(std::string_view text) {
  std::size_t width = 0;
  while (!text.empty()) {
    const auto [code, length] = character_at(text);
    width += code < 0 ? 1 : static_cast<std::size_t>(::utf8proc_charwidth(code));
    text.remove_prefix(length);
  }
  return width;
}

std::string printable(std::string_view text) {
  if (is_printable(text)) return std::string(text);
  std::string clean;
  clean.reserve(text.size());
  while (!text.empty()) {
    const auto length = printable_length(text);
    if (length > 0) {
      clean += text.substr(0, length);
    } else {
      clean += text[0] == '\n' ? "\\n" : fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    }
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return clean;
}

std::string shorten(std::string_view text, std::size_t longest) {
  if (text.size() <= longest) return std::string(text);
  const auto dots = std::min<std::size_t>(longest, 3);
  auto end = longest - dots;
  while (end > 0 && is_continuation(text[end])) --end;
  return std::string(text.substr(0, end)).append(dots, '.');
}

std::string shell_join(std::span<const std::string> words) {
  std::string line;
  for (const auto& word : words) line += (line.empty() ? "" : " ") + shell_quote(word);
  return line;
}

}  // namespace jobmedic
