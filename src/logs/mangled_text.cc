#include "logs/mangled_text.h"

#include <re2/re2.h>

#include <array>

#include "base/text.h"

namespace jobmedic {
namespace {

using Replacement = std::pair<std::string_view, std::string_view>;

constexpr std::string_view kNoBreakSpace = "\u00A0";
constexpr auto kEscapes = std::to_array<Replacement>({{"\\n", "\n"},
                                                      {"\\r", "\n"},
                                                      {"\\\"", "\""},
                                                      {"\\'", "'"},
                                                      {"\\\\", "\\"},
                                                      {"\\t", "\t"},
                                                      {"\\u003c", "<"},
                                                      {"\\u003e", ">"},
                                                      {"\\u0026", "&"}});
constexpr auto kEntities = std::to_array<Replacement>({{"&quot;", "\""},
                                                       {"&#34;", "\""},
                                                       {"&#39;", "'"},
                                                       {"&#x27;", "'"},
                                                       {"&lt;", "<"},
                                                       {"&gt;", ">"},
                                                       {"&amp;", "&"},
                                                       {"&nbsp;", " "},
                                                       {"<br>", "\n"},
                                                       {kNoBreakSpace, " "}});

std::string replaced(std::string_view text, std::span<const Replacement> table) {
  std::string result;
  while (!text.empty()) {
    const auto found =
        std::ranges::find_if(table, [&](const Replacement& entry) { return text.starts_with(entry.first); });
    result += found != table.end() ? found->second : text.substr(0, 1);
    text.remove_prefix(found != table.end() ? found->first.size() : 1);
  }
  return result;
}

bool is_flattened(std::string_view text) {
  const auto frame = text.find("File \"");
  if (frame == std::string_view::npos || contains(text, "\n")) return false;
  const auto after = text.substr(frame + 1);
  return contains(text.substr(0, frame), "call last)") || contains(after, "File \"") ||
         contains(after, "Error: ");
}

}  // namespace

std::optional<std::string> unmangle(std::string_view line) {
  std::optional<std::string> text;
  if (contains(line, "\\n  File ")) {
    text = replaced(line, kEscapes);
  } else if ((contains(line, "&") && contains(line, ";")) || contains(line, kNoBreakSpace)) {
    text = replaced(line, kEntities);
  } else if (line.size() > 2 && line.starts_with('`') && line[1] != '`') {
    text = line.substr(1, line.size() - (line.ends_with('`') ? 2 : 1));
  }
  if (!is_flattened(text ? *text : line)) return text;
  static const RE2 kFrame(R"( *(File "[^"]*", line \d+(?:,? in ?(?:[^ ]+)?)?) ?)");
  static const RE2 kStart(
      R"( +((?:Original )?Traceback \(most|During handling of the above|The above exception was|(?:\w+\.)*[A-Z]\w*(?:Error|Exception): |KeyboardInterrupt))");
  if (!text) text = line;
  RE2::GlobalReplace(&*text, kFrame, "\n  \\1\n    ");
  RE2::GlobalReplace(&*text, kStart, "\n\\1");
  return text;
}

}  // namespace jobmedic
