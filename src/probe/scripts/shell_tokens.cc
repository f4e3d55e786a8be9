#include "probe/scripts/shell_tokens.h"

#include <algorithm>
#include <array>
#include <utility>

#include "probe/scripts/call_sites.h"

namespace jobmedic {
namespace {

bool is_among(char c, std::string_view characters) { return characters.find(c) != std::string_view::npos; }

class Cutter {
 public:
  explicit Cutter(std::string_view script) : rest_(script) {}

  std::vector<ShellToken> cut() {
    while (!rest_.empty()) {
      if (skip(" ") || skip("\t") || skip("\r") || skip("\\\n")) continue;
      if (rest_.front() == '#') {
        take(rest_.find('\n'));
      } else if (skip("\n")) {
        end_line();
      } else if (!skip_redirection() && !read_operator()) {
        tokens_.push_back(read_word());
      }
    }
    return std::move(tokens_);
  }

 private:
  std::string_view take(std::size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  bool skip(std::string_view text) { return rest_.starts_with(text) && !take(text.size()).empty(); }

  std::string_view take_until(char end) {
    const std::string_view taken = take(rest_.find(end));
    take(1);
    return taken;
  }

  // Returns what lies between the bracket at the front and its partner.
  std::string_view take_bracketed(char open, char close) {
    std::size_t end = 1;
    char quote = 0;
    for (int depth = 1; end < rest_.size(); ++end) {
      const char c = rest_[end];
      if (c == '\\' && quote != '\'') {
        ++end;
      } else if (quote != 0) {
        quote = c == quote ? '\0' : quote;
      } else if (c == '"' || c == '\'') {
        quote = c;
      } else if (c == open) {
        ++depth;
      } else if (c == close && --depth == 0) {
        break;
      }
    }
    return take(end + 1).substr(1, end - 1);
  }

  void end_line() {
    tokens_.push_back({.text = ";", .is_operator = true});
    for (const std::string& mark : std::exchange(document_ends_, {})) {
      while (!rest_.empty() && trim(take_until('\n')) != mark) {
      }
    }
  }

  bool read_operator() {
    if (rest_.starts_with("((")) return false;
    static constexpr auto kOperators =
        std::to_array<std::string_view>({"&&", "||", ";;", "|&", ";", "&", "|", "(", ")"});
    const auto found = std::ranges::find_if(kOperators, [&](std::string_view text) { return skip(text); });
    if (found == kOperators.end()) return false;
    tokens_.push_back({.text = std::string(*found == "|&" ? "|" : *found), .is_operator = true});
    return true;
  }

  bool skip_redirection() {
    const std::size_t at = is_digit(rest_.front()) || rest_.front() == '&' ? 1 : 0;
    if (at >= rest_.size() || !is_among(rest_[at], "<>") || rest_.substr(at + 1).starts_with('('))
      return false;
    take(at);
    const std::string_view arrow = take(rest_.find_first_not_of("<>&|-"));
    take(rest_.find_first_not_of(" \t"));
    if (arrow.ends_with("&-") || rest_.empty() || rest_.front() == '\n') return true;
    const ShellToken target = read_word();
    if (arrow == "<<" || arrow == "<<-") document_ends_.push_back(target.text);
    const bool is_log = contains(lower_case(target.source), "log") || target.text.starts_with("/dev/") ||
                        target.text.ends_with(".out") || target.text.ends_with(".err");
    if (!tokens_.empty() && arrow.ends_with('>') && !is_log) tokens_.back().is_redirected = true;
    return true;
  }

  bool read_expansion(ShellToken& word) {
    if (skip("`")) {
      word.commands.push_back(take_until('`'));
    } else if (!skip("$")) {
      return false;
    } else if (rest_.starts_with('(')) {
      const std::string_view inside = take_bracketed('(', ')');
      if (!inside.starts_with('(')) word.commands.push_back(inside);
    } else if (rest_.starts_with('{')) {
      take_bracketed('{', '}');
    } else if (!rest_.empty() && is_among(rest_.front(), "?@*#!$-")) {
      take(1);
    } else {
      while (!rest_.empty() && (is_letter(rest_.front()) || is_digit(rest_.front()) || rest_.front() == '_'))
        take(1);
    }
    word.text += kAnything;
    return true;
  }

  void read_double_quoted(ShellToken& word) {
    while (!rest_.empty() && !skip("\"")) {
      if (skip("\\\n") || read_expansion(word)) continue;
      if (rest_.size() > 1 && rest_[0] == '\\' && is_among(rest_[1], "\"\\$`")) take(1);
      word.text += take(1);
    }
  }

  // An array's elements, arithmetic, or <(...).
  [[nodiscard]] bool opens_part_of_word(const ShellToken& word) const {
    return rest_.starts_with('(') && (word.text.ends_with('=') || word.text == "<" || word.text == ">" ||
                                      (word.text.empty() && rest_.starts_with("((")));
  }

  ShellToken read_word() {
    ShellToken word;
    const std::string_view start = rest_;
    if (rest_.starts_with("<(") || rest_.starts_with(">(")) word.text += take(1);
    while (!rest_.empty()) {
      if (opens_part_of_word(word)) {
        take_bracketed('(', ')');
        if (!word.text.ends_with('=')) word.text.clear();
        word.text += kAnything;
      } else if (is_among(rest_.front(), " \t\r\n;&|()<>")) {
        break;
      } else if (skip("'")) {
        word.text += take_until('\'');
      } else if (skip("\"")) {
        read_double_quoted(word);
      } else if (!skip("\\\n") && !read_expansion(word)) {
        skip("\\");
        word.text += take(1);
      }
    }
    if (word.text.starts_with('~')) word.text.front() = kAnything;
    word.source = start.substr(0, start.size() - rest_.size());
    return word;
  }

  std::string_view rest_;
  std::vector<ShellToken> tokens_;
  Words document_ends_;
};

}  // namespace

std::vector<ShellToken> shell_tokens(std::string_view script) { return Cutter(script).cut(); }

}  // namespace jobmedic
