// Both of rustc's schemes; "Symbol Mangling" in the rustc book describes them. Only libiberty does this in C,
// and conda-forge does not package it.

#include "base/rust_names.h"

#include <utility>

#include "base/text.h"

namespace jobmedic {
namespace {

constexpr int kMostSteps = 4000;
constexpr int kDeepestNesting = 64;
constexpr std::size_t kHashLength = 17;

std::string_view take_counted(std::string_view& rest, bool may_have_separator) {
  std::size_t length = 0;
  while (!rest.empty() && is_digit(rest.front()) && length <= rest.size()) {
    length = length * 10 + static_cast<std::size_t>(rest.front() - '0');
    rest.remove_prefix(1);
    if (length == 0) break;
  }
  if (may_have_separator && rest.starts_with('_')) rest.remove_prefix(1);
  const auto name = rest.substr(0, length);
  rest.remove_prefix(name.size());
  return name;
}

// "_$LT$a..B$LT$T$GT$$u20$as$u20$c..D$GT$" is a method of a::B.
std::string legacy_part(std::string_view part) {
  if (contains(part, "closure$")) return "closure";
  if (part.starts_with("_$LT$")) part.remove_prefix(5);
  if (const auto target = part.find("$u20$for$u20$"); target != std::string_view::npos)
    part.remove_prefix(target + 13);
  while (part.starts_with('$') && part.find('$', 1) != std::string_view::npos)
    part.remove_prefix(part.find('$', 1) + 1);
  std::string name(part.substr(0, part.find('$')));
  std::ranges::replace(name, '.', ':');
  return name;
}

std::optional<std::string> legacy_path(std::string_view rest) {
  std::string path;
  while (!rest.empty() && is_digit(rest.front())) {
    const auto part = take_counted(rest, false);
    if (rest.starts_with('E'))
      return part.size() == kHashLength && part.starts_with('h') && parse_hex(part.substr(1))
                 ? std::optional(path)
                 : std::nullopt;
    path.append(path.empty() ? "" : "::").append(legacy_part(part));
  }
  return std::nullopt;
}

// NOLINTBEGIN(misc-no-recursion): the grammar is, and the depth is bounded
class PathReader {
 public:
  explicit PathReader(std::string_view symbol) : whole_(symbol), rest_(symbol) {}

  std::optional<std::string> read() {
    std::string found = item(0);
    return steps_ < kMostSteps && !found.empty() ? std::optional(std::move(found)) : std::nullopt;
  }

 private:
  char next() {
    if (rest_.empty()) steps_ = kMostSteps;
    if (++steps_ >= kMostSteps) return '\0';
    const char first = rest_.front();
    rest_.remove_prefix(1);
    return first;
  }

  bool eat(char wanted) { return rest_.starts_with(wanted) && next() == wanted; }
  bool goes_on_until(char end) { return steps_ < kMostSteps && !eat(end); }

  std::size_t number() {
    constexpr std::string_view kDigits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    if (eat('_')) return 0;
    std::size_t value = 0;
    while (goes_on_until('_')) value = value * kDigits.size() + kDigits.find(next());
    return value + 1;
  }

  void skip_tagged(char tag) {
    if (eat(tag)) number();
  }

  std::string identifier() {
    skip_tagged('s');
    eat('u');
    return std::string(take_counted(rest_, true));
  }

  void skip_constant() {
    if (eat('B')) {
      number();
    } else if (next() != 'p') {
      while (goes_on_until('_')) next();
    }
  }

  void skip_list(int depth) {
    while (goes_on_until('E')) {
      if (eat('K')) {
        skip_constant();
      } else {
        item(depth);
      }
    }
  }

  std::string earlier_item(int depth) {
    const std::size_t at = number();
    const auto after = std::exchange(rest_, whole_.substr(std::min(at, whole_.size())));
    std::string found = item(depth);
    rest_ = after;
    return found;
  }

  // The types that are no paths.
  std::string compound(char tag, int depth) {
    std::string inner;
    if (tag == 'L') number();
    if (is_one_of(tag, {'R', 'Q'})) skip_tagged('L');
    if (contains("RQPOSA", {&tag, 1})) inner = item(depth);
    if (tag == 'A') skip_constant();
    if (is_one_of(tag, {'F', 'D'})) skip_tagged('G');
    if (tag == 'F') {
      eat('U');
      if (eat('K') && !eat('C')) identifier();
    }
    if (is_one_of(tag, {'T', 'F'})) skip_list(depth);
    while (tag == 'D' && goes_on_until('E')) {
      inner = item(depth);
      for (; eat('p'); item(depth)) identifier();
    }
    if (is_one_of(tag, {'F', 'D'})) item(depth);
    return inner;
  }

  // A path or a type. A method goes by its type, and not by its trait.
  std::string item(int depth) {
    if (++depth > kDeepestNesting) steps_ = kMostSteps;
    const char tag = next();
    if (tag == 'C') return identifier();
    if (tag == 'B') return earlier_item(depth);
    if (tag == 'N') {
      const bool is_closure = next() == 'C';
      const std::string outer = item(depth);
      const std::string name = identifier();
      return name.empty() && !is_closure ? outer : outer + "::" + (is_closure ? "closure" : name);
    }
    if (!contains("MXYI", {&tag, 1})) return compound(tag, depth);
    std::string where;
    if (is_one_of(tag, {'M', 'X'})) {
      skip_tagged('s');
      where = item(depth);
    }
    const std::string found = item(depth);
    if (is_one_of(tag, {'X', 'Y'})) where = item(depth);
    if (tag == 'I' && depth > 1) skip_list(depth);
    return found.empty() ? where : found;
  }

  std::string_view whole_;
  std::string_view rest_;
  int steps_ = 0;
};
// NOLINTEND(misc-no-recursion)

}  // namespace

std::optional<std::string> rust_path(std::string_view symbol) {
  if (symbol.starts_with("_ZN")) return legacy_path(symbol.substr(3));
  const bool is_current = symbol.size() > 2 && symbol.starts_with("_R") && is_one_of(symbol[2], {'N', 'I'});
  return is_current ? PathReader(symbol.substr(2)).read() : std::nullopt;
}

}  // namespace jobmedic
