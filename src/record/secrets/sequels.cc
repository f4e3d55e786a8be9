#include "record/secrets/sequels.h"

#include "record/secrets/arguments.h"
#include "record/secrets/names.h"
#include "record/secrets/values.h"

namespace jobmedic::secrets {
namespace {

constexpr int kLongestSequel = 200;  // lines

// Each of these returns whether more may follow.

bool continue_private_key(std::string_view line, Found& found) {
  constexpr std::size_t kShortestRow = 40;
  if (contains(line, "-----END")) return false;
  const auto text = trim(line);
  if (text.empty() || contains(text, "Proc-Type:") || contains(text, "DEK-Info:")) return true;
  // A logger may have put its prefix before each row, and the last row is short.
  const auto row = text.substr(text.rfind(' ') + 1);
  if (row.size() < text.size() && row.size() < kShortestRow && !row.ends_with('=') && !looks_random(row, 8))
    return false;
  found.push_back({row, false});
  return true;
}

bool continue_items(std::string_view line, const Sequel& sequel, Found& found) {
  auto rest = trim(line);
  const bool dashed = rest.starts_with("- ");
  if (indentation_of(line) + (dashed ? 1 : 0) <= sequel.position) return false;
  if (dashed) rest.remove_prefix(2);
  const bool marked = dashed || quote_length(rest) > 0;
  const auto item = take_value(rest);
  // A mapping's own keys say which of its values are secret.
  if (item.ends_with(':') || rest.find_first_not_of(",])}") != std::string_view::npos) return false;
  if (marked) {
    consider(item, sequel.secrecy, found);
  } else {
    consider_loosely(item, sequel.secrecy, found);
  }
  return true;
}

bool continue_column(std::string_view line, const Sequel& sequel, Found& found) {
  if (std::ranges::none_of(line, is_alphanumeric)) return !line.empty();
  std::string_view cell;
  for (std::size_t column = 0; column <= sequel.position; ++column) {
    if (line.empty()) return false;
    cell = take_cell(line);
  }
  if (!contains(cell, " ")) consider_loosely(cell, sequel.secrecy, found);
  return true;
}

bool continue_sequel(std::string_view line, const Sequel& sequel, Found& found) {
  auto rest = trim(line);
  switch (sequel.kind) {
    case Sequel::Kind::private_key: return continue_private_key(line, found);
    case Sequel::Kind::items: return continue_items(line, sequel, found);
    case Sequel::Kind::column: return continue_column(line, sequel, found);
    case Sequel::Kind::block:
      if (indentation_of(line) <= sequel.position) return false;
      if (!rest.starts_with("-----")) consider(rest, Secrecy::phrase, found);
      return true;
    case Sequel::Kind::pair_value:
      if (skip_value_key(rest)) consider(take_quoted(rest).value_or(rest), sequel.secrecy, found);
      return false;
    case Sequel::Kind::argument:
      if (rest.starts_with("- ")) rest.remove_prefix(2);
      if (const auto value = take_value(rest); !value.starts_with('-'))
        consider_argument(value, sequel.secrecy, found);
      return false;
    case Sequel::Kind::nothing: break;
  }
  return false;
}

}  // namespace

void find_announced(std::string_view line, Found& found, Sequel& sequel) {
  if (++sequel.lines > kLongestSequel || !continue_sequel(line, sequel, found)) sequel = {};
}

}  // namespace jobmedic::secrets
