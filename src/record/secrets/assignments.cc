#include "record/secrets/assignments.h"

#include <re2/re2.h>

#include "record/secrets/arguments.h"
#include "record/secrets/names.h"
#include "record/secrets/values.h"

#include <algorithm>
#include <array>

namespace jobmedic::secrets {
namespace {

constexpr std::size_t kMostItems = 64;

// The scheme of an Authorization header is no secret.
std::string_view without_scheme(std::string_view value) {
  const auto first = value.substr(0, value.find(' '));
  constexpr std::size_t kLongestScheme = 9;
  const bool is_scheme =
      first.size() < value.size() && first.size() <= kLongestScheme &&
      is_listed(lower_case(first), "bearer basic token apikey api-key digest negotiate bot");
  return is_scheme ? skip_spaces(value.substr(first.size())) : value;
}

// "hf_token", "api.get_secret", "AddedToken"
bool is_identifier(std::string_view word) {
  return (word.find_first_of("_.") != kNowhere &&
          word.find_first_not_of("abcdefghijklmnopqrstuvwxyz_.") == kNowhere) ||
         (std::ranges::none_of(word, is_digit) && is_camel_case(word));
}

class Assignment {
 public:
  Assignment(std::string_view text, std::string_view name, Secrecy secrecy, Found& found, Sequel& sequel)
      : text_(text),
        before_(text.begin(), name.begin()),
        name_(name),
        rest_(name.end(), text.end()),
        secrecy_(secrecy),
        found_(&found),
        sequel_(&sequel) {}

  void read() {
    quoted_name_ = quote_length(rest_) > 0;
    rest_.remove_prefix(quote_length(rest_));
    if (quoted_name_ && rest_.starts_with(']')) rest_.remove_prefix(1);
    const std::string_view spaced = rest_;
    rest_ = skip_spaces(rest_);
    if (skip_separator()) {
      read_value();
    } else if (!read_pair() && !read_row(spaced)) {
      read_neighbour(spaced);
    }
  }

 private:
  [[nodiscard]] char previous() const { return before_.empty() ? ' ' : before_.back(); }
  [[nodiscard]] bool in_query() const { return previous() == '?' || previous() == '&'; }

  // Only indentation, a list's dash or a logger's prefix stands before it.
  [[nodiscard]] bool starts_line() const {
    const auto lead = trim(before_);
    return lead.empty() || (previous() == ' ' && contains("]-|", lead.substr(lead.size() - 1)));
  }

  void announce(Sequel::Kind kind, std::size_t position) { *sequel_ = {kind, secrecy_, position}; }

  bool skip_separator() {
    // A comparison and a C++ scope assign nothing.
    if (rest_.starts_with("::")) return false;
    if (rest_.starts_with("== ")) {
      rest_ = skip_spaces(rest_.substr(2));
      return quote_length(rest_) > 0;
    }
    static constexpr auto kSeparators = std::to_array<std::string_view>({":=", "=>", "->", "=", ":", "："});
    const auto separator =
        std::ranges::find_if(kSeparators, [&](std::string_view text) { return rest_.starts_with(text); });
    if (separator == kSeparators.end()) return false;
    colon_ = *separator == ":";
    rest_.remove_prefix(separator->size());
    // In a dump of variables an empty value is followed by the next name.
    spaced_ = rest_.starts_with(' ');
    rest_ = skip_spaces(rest_);
    return true;
  }

  void read_value() {
    // As in "cannot open /etc/passwd: Permission denied".
    if (previous() == '/' && colon_) secrecy_ = Secrecy::doubtful;
    if (secrecy_ <= Secrecy::likely && !rest_.empty() && is_digit(rest_[0]) && is_a_figure()) return;
    static const RE2 kAnnotation(
        R"((?:typing\.)?(?:str|bytes|Secret|Optional|Union|Final|[Ll]ist|Any)[\w\[\]|,. ]*= *)");
    static const RE2 kWrapper(R"((?:[\w.]*(?:Secret|Auth)\w*\(|Field\((?:default=)?)?(?:[bBrRuUf$]{1,2})?)");
    if (colon_) skip(kAnnotation, rest_);
    if (announces_more()) return;
    if (auto inside = rest_; skip(kWrapper, inside) && quote_length(inside) > 0) {
      const bool is_call = contains({rest_.begin(), inside.begin()}, "Auth");
      rest_ = inside;
      if (is_call) {
        read_items(true);
      } else {
        read_quoted();
      }
    } else if (rest_.size() > 1 && contains("[(", rest_.substr(0, 1)) && holds_strings()) {
      const bool is_tuple = rest_[0] == '(';
      rest_.remove_prefix(1);
      read_items(is_tuple);
    } else if (rest_.starts_with('{') && quote_length(rest_.substr(1)) > 0) {
      read_mapping();
    } else {
      read_bare();
    }
  }

  // Spares the patterns the lines that a job prints at every step.
  [[nodiscard]] bool is_a_figure() const {
    constexpr std::size_t kLongestFigure = 11;
    const auto end = std::min(rest_.find_first_not_of("0123456789."), rest_.size());
    return end <= kLongestFigure && (end == rest_.size() || contains(" ,)}]", rest_.substr(end, 1)));
  }

  [[nodiscard]] bool holds_strings() const {
    const auto inside = skip_spaces(rest_.substr(1));
    const auto first = inside.substr(0, inside.find_first_of(",]"));
    constexpr std::size_t kStretch = 8;
    return quote_length(inside) > 0 || inside.starts_with("b'") ||
           (rest_[0] == '[' && looks_random(first, kStretch));
  }

  bool announces_more() {
    const auto left = trim(rest_);
    const bool block = is_listed(left, "| |- |+ > >- >+");
    if (!block && !left.empty() && left != "[" && left != "(") return false;
    // A line of Python or a prompt may end in a colon too.
    const bool is_key = !left.empty() || quoted_name_ || starts_line();
    if (secrecy_ >= Secrecy::likely && is_key)
      announce(block ? Sequel::Kind::block : Sequel::Kind::items, indentation_of(text_));
    return true;
  }

  void read_quoted() {
    // In 'password=' + x, the mark closes the string that the name stands in.
    if (!quoted_name_ && !enclosing_quote().empty() && rest_.starts_with(enclosing_quote())) return;
    const auto value = take_quoted(rest_).value_or("");
    if (!value.starts_with(" + ") && !value.starts_with(" % ") && !value.starts_with(", ") && value != ")")
      add(without_scheme(value), true);
  }

  // A pair is a user and a password.
  void read_items(bool is_login) {
    std::vector<std::string_view> items;
    while (items.size() < kMostItems) {
      rest_ = skip_spaces(rest_);
      if (rest_.starts_with("b'")) rest_.remove_prefix(1);
      items.push_back(take_value(rest_));
      if (!rest_.starts_with(',')) break;
      rest_.remove_prefix(1);
    }
    if (is_login && items.size() == 2 && secrecy_ >= Secrecy::likely) {
      consider(items.back(), Secrecy::phrase, *found_);
      return;
    }
    for (const auto item : items) add(item, true);
    if (trim(rest_).empty()) announce(Sequel::Kind::items, indentation_of(text_));
  }

  // {"openai": "..."}. It may also hold users and regions.
  void read_mapping() {
    static const RE2 kKey(R"([{,] ?\\*["'][\w .-]*\\*["']: ?)", RE2::Latin1);
    while (skip(kKey, rest_)) {
      const auto value = take_quoted(rest_);
      if (!value) return;
      consider(*value, Secrecy::doubtful, *found_);
    }
  }

  // The mark that opens a string just before the name, as in export 'A=b c'.
  [[nodiscard]] std::string_view enclosing_quote() const {
    if (previous() != '"' && previous() != '\'') return {};
    return before_.substr(before_.find_last_not_of('\\', before_.size() - 2) + 1);
  }

  void read_bare() {
    rest_ = without_scheme(rest_);
    const std::string_view start = rest_;
    std::string_view value;
    if (!quoted_name_ && !enclosing_quote().empty()) {
      value = take_until_quote(rest_, enclosing_quote());
      value = value.substr(0, std::min({value.find("\\n"), value.find("\\r"), value.find(", ")}));
      if (!names_a_header()) value = before_other_words(value);
    } else if (start.starts_with('{') && previous() == ';') {
      value = start.substr(0, std::min(start.find('}'), start.size() - 1) + 1);  // ODBC's quotes
    } else {
      value = take_bare(rest_);
      if (is_no_value(value)) return;
      value = with_further_words(value);
    }
    add(before_next_setting(value), !colon_ && !spaced_);
  }

  // Source code in a traceback, prose, a nested mapping, or the next setting after an empty one.
  [[nodiscard]] bool is_no_value(std::string_view word) const {
    static const RE2 kCode(R"((?:self|args|opts?|cfg|config|conf|settings|os|kwargs|request)[.\[].*|)"
                           R"([A-Za-z_.]+[(\[](?:["'].*|[A-Za-z_.]*)|\{(?:["'].*)?)",
                           RE2::Latin1);
    if (word.empty() || RE2::FullMatch({word.data(), word.size()}, kCode)) return true;
    if (rest_.starts_with("()") || word == name_) return true;
    static const RE2 kExpression(R"([A-Za-z_.]{4,}(?:[(\[]|\)[.\[,)]).*)", RE2::Latin1);
    const bool is_source =
        spaced_ || (!is_in_capitals(name_) && (previous() == '(' || before_.ends_with(", ")));
    if (is_source && std::ranges::none_of(word, is_digit) && match_start(kExpression, word)) return true;
    const bool is_variable = !colon_ && !is_in_capitals(name_) && (is_identifier(word) || word == "token");
    if (is_variable && secrecy_of(word) != Secrecy::none) return true;
    if (!colon_ && spaced_ && name_.end()[0] == '=') return contains(word, "=") || word.starts_with('-');
    return colon_ && !quoted_name_ && !starts_line() && is_plain_word(word) && rest_.size() > 1 &&
           rest_[0] == ' ' && is_letter(rest_[1]) && !is_setting(skip_spaces(rest_));
  }

  static bool is_setting(std::string_view text) {
    const auto word = text.substr(0, text.find(' '));
    return contains(word, "=") || word.ends_with(':');
  }

  // Without quotes, only the end of the line or the next setting shows where a phrase ends.
  std::string_view with_further_words(std::string_view first) {
    const bool is_header = names_a_header();
    const bool in_connection_string = previous() == ';' && !colon_;
    if (!is_header && (secrecy_ != Secrecy::phrase || !(starts_line() || in_connection_string))) return first;
    Found alone;
    consider(first, secrecy_, alone);
    if (alone.empty() && !(is_header && contains(first, "="))) return first;
    const char* end = first.end();
    for (;;) {
      if (is_header && contains(",;", rest_.substr(0, 1)) && !rest_.empty()) rest_.remove_prefix(1);
      if (!rest_.starts_with(' ') || rest_.starts_with("  ")) break;
      rest_.remove_prefix(1);
      const auto word = take_bare(rest_);
      const bool goes_on = is_header ? contains(word, "=") : !ends_phrase(word.substr(0, word.find(';')));
      if (!goes_on) break;
      end = word.end();
    }
    return {first.begin(), end};
  }

  [[nodiscard]] bool names_a_header() const {
    const std::string lower = lower_case(name_);
    return colon_ && (lower.ends_with("cookie") || lower.ends_with("authorization"));
  }

  // The quotes around a name may also hold a whole command, or a sentence.
  [[nodiscard]] std::string_view before_other_words(std::string_view value) const {
    for (auto at = value.find(' '); at != kNowhere; at = value.find(' ', at + 1)) {
      const auto word = value.substr(at + 1, value.find_first_of(" ;", at + 1) - at - 1);
      if ((colon_ && secrecy_ != Secrecy::phrase) || ends_phrase(word)) return value.substr(0, at);
    }
    return value;
  }

  static bool ends_phrase(std::string_view word) {
    return word.empty() || is_setting(word) || contains("-#|(/[", word.substr(0, 1)) ||
           word.starts_with("./") || word.starts_with("python") ||
           is_listed(word, "bash sh torchrun accelerate deepspeed psql mysql srun");
  }

  // A value may hold & ; and a comma, so they end it only where they plainly part settings.
  [[nodiscard]] std::string_view before_next_setting(std::string_view value) const {
    if (in_query()) return value.substr(0, value.find('&'));
    const bool is_cookie = lower_case(name_).ends_with("cookie");
    if (is_cookie || (is_in_capitals(name_) && previous() != ';' && previous() != ',')) return value;
    static const RE2 kNext(R"([;,] ?[A-Za-z][A-Za-z_ ]{2,24}=|,\\*["']\w+\\*["']:)");
    re2::StringPiece next;
    if (!kNext.Match({value.data(), value.size()}, 0, value.size(), RE2::UNANCHORED, &next, 1)) return value;
    return value.substr(0, static_cast<std::size_t>(next.data() - value.data()));
  }

  // A word is remembered only if it was surely meant as the value. A signature is made anew for each URL.
  void add(std::string_view value, bool surely) {
    constexpr std::size_t kShortestInQuery = 8;
    const std::size_t count = found_->size();
    const bool in_url = in_query() && value.size() >= kShortestInQuery;
    if (in_url || name_.starts_with('-') || is_in_capitals(name_)) {
      consider_argument(value, in_url ? std::max(secrecy_, Secrecy::likely) : secrecy_, *found_);
    } else {
      consider(value, secrecy_, *found_);
    }
    if (found_->size() == count) return;

    const auto first = value.substr(0, value.find(' '));
    const bool may_be_code =
        std::ranges::none_of(value, is_digit) && first.find_first_of("()[]{}") != kNowhere;
    if ((!surely && (is_plain_word(first) || is_identifier(first))) || may_be_code ||
        contains(lower_case(name_), "sig"))
      found_->back().memorable = false;
  }

  // {"name": "API_TOKEN", "value": "..."}, also over two lines.
  bool read_pair() {
    const auto label = before_.substr(0, before_.find_last_not_of("\\\"' :=") + 1);
    const auto ending = lower_case(label.substr(label.size() - std::min<std::size_t>(label.size(), 4)));
    if (ending != "name" && !ending.ends_with("key")) return false;
    if (const auto earlier = label.rfind("\"value\":"); earlier != kNowhere && rest_.starts_with('}')) {
      auto pair = label.substr(earlier);
      if (skip_value_key(pair) && !contains(pair, "}")) add(take_value(pair), true);
      return true;
    }
    if (trim(rest_).empty() || trim(rest_) == ",") {
      announce(Sequel::Kind::pair_value, 0);
      return true;
    }
    if (!skip_value_key(rest_)) return false;
    add(without_scheme(take_value(rest_)), true);
    return true;
  }

  // Tables with bars, dots or columns of spaces.
  bool read_row(std::string_view spaced) {
    if (rest_.starts_with("..") && contains(text_, "....")) {
      add(trim(rest_.substr(std::min(rest_.find_first_not_of('.'), rest_.size()))), true);
      return true;
    }
    if (skip_bar(rest_)) {
      read_cells();
      return true;
    }
    if (rest_.empty() || !starts_line() || !(spaced.starts_with("  ") || spaced.starts_with('\t')))
      return false;
    // It may be a heading, or a flag and its help.
    const auto value = trim(rest_);
    if (contains(value, " ")) return false;
    add(value, false);
    return true;
  }

  void read_cells() {
    std::size_t column = 0;
    std::size_t filled = 0;
    for (auto left = before_; !left.empty(); ++column) filled += take_cell(left).empty() ? 0U : 1U;
    const auto value = take_cell(rest_);
    if (filled == 0) {
      if (!is_plain_word(value) || trim(rest_).empty()) add(value, false);
    } else {
      consider_loosely(value, secrecy_, *found_);
    }
    // The row may be the table's heading.
    if (filled > 0 || is_plain_word(value)) {
      column = 0;
      for (auto left = text_; !left.empty() && take_cell(left).end() < name_.end();) ++column;
      announce(Sequel::Kind::column, column);
    }
  }

  void read_neighbour(std::string_view spaced) {
    if (previous() == '<' && rest_.starts_with('>') && contains(rest_, "</")) {
      add(trim(rest_.substr(1, rest_.find("</") - 1)), true);
    } else if (name_.starts_with('-')) {
      if (is_one_of<std::string_view>(trim(rest_), {",", "\\"}) || (rest_.empty() && trim(before_) == "-"))
        announce(Sequel::Kind::argument, 0);
    } else if (secrecy_ == Secrecy::doubtful) {
      return;
    } else if (quoted_name_ && rest_.starts_with(',')) {
      rest_ = skip_spaces(rest_.substr(1));
      if (rest_.starts_with("b'")) rest_.remove_prefix(1);
      consider_loosely(without_scheme(take_quoted(rest_).value_or("")), secrecy_, *found_);
    } else if (spaced.starts_with(' ') || spaced.starts_with('\t')) {
      read_prose();
    }
  }

  void read_prose() {
    constexpr int kMostFillers = 3;
    std::string_view word = take_value(rest_);
    for (int i = 0; i < kMostFillers; ++i) {
      if (!is_listed(word.substr(0, word.find(':')), "is was set to provided used found value") ||
          !rest_.starts_with(' '))
        break;
      rest_ = skip_spaces(rest_);
      word = take_value(rest_);
    }
    if (!is_setting(word.substr(0, word.find_last_not_of('=') + 1)))
      consider_loosely(word.substr(0, word.find_last_not_of('.') + 1), secrecy_, *found_);
  }

  std::string_view text_;
  std::string_view before_;
  std::string_view name_;
  std::string_view rest_;
  Secrecy secrecy_;
  Found* found_;
  Sequel* sequel_;
  bool quoted_name_ = false;
  bool colon_ = false;
  bool spaced_ = false;
};

}  // namespace

void find_assigned(std::string_view text, std::string_view name, Secrecy secrecy, Found& found,
                   Sequel& sequel) {
  Assignment(text, name, secrecy, found, sequel).read();
}

}  // namespace jobmedic::secrets
