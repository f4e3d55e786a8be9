#include "base/symbol_names.h"

#include <cxxabi.h>

#include <cstdlib>
#include <memory>

#include "base/rust_names.h"
#include "base/text.h"

namespace jobmedic {
namespace {

constexpr std::size_t kLongestName = 160;

std::string demangled(const std::string& symbol) {
  if (!symbol.starts_with("_Z"))
    return symbol.substr(0, contains(symbol, " ") ? symbol.size() : symbol.find('.'));
  const std::unique_ptr<char, decltype(&std::free)> text(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), &std::free);
  return text ? text.get() : symbol;
}

// The length of the operator's name that `text` starts with, whose brackets open nothing.
std::size_t operator_length(std::string_view text) {
  constexpr std::string_view kWord = "operator";
  if (!text.starts_with(kWord)) return 0;
  if (text.substr(kWord.size()).starts_with("()")) return kWord.size() + 2;
  return std::min(text.find('('), text.size());
}

std::string without_brackets(std::string_view text) {
  std::string bare;
  for (int depth = 0; !text.empty();) {
    const bool starts_word = bare.empty() || bare.ends_with(':') || bare.ends_with(' ');
    const std::size_t length = depth == 0 && starts_word ? operator_length(text) : 0;
    const auto next = text.substr(0, std::max<std::size_t>(length, 1));
    text.remove_prefix(next.size());
    if (contains("<([", next)) ++depth;
    if (depth == 0) bare += next;
    if (contains(">)]", next) && depth > 0) --depth;
  }
  return bare;
}

}  // namespace

std::string readable_symbol(std::string_view symbol) {
  if (const auto path = rust_path(symbol)) return shorten(printable(*path), kLongestName);
  const std::string bare = without_brackets(demangled(std::string(symbol.substr(0, symbol.find('@')))));
  std::string name;
  for (auto part : split(bare, ':')) {
    if (const auto qualifier = part.find(" const"); qualifier != std::string_view::npos)
      part = part.substr(0, qualifier);
    part = trim(part);
    // What comes before a space is the return type.
    if (const auto space = part.substr(0, part.find("operator")).rfind(' ');
        space != std::string_view::npos) {
      part.remove_prefix(space + 1);
      name.clear();
    }
    if (!part.empty())
      name.append(name.empty() ? "" : "::").append(part.starts_with("{lambda") ? "lambda" : part);
  }
  return shorten(printable(name), kLongestName);
}

}  // namespace jobmedic
