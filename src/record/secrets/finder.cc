#include "record/secrets/finder.h"

#include <re2/re2.h>

#include "record/secrets/arguments.h"
#include "record/secrets/assignments.h"
#include "record/secrets/names.h"
#include "record/secrets/shapes.h"
#include "record/secrets/values.h"

namespace jobmedic::secrets {
namespace {

// A cheap test that spares nearly every line all the rest.
bool may_hold_secret(std::string_view text) {
  // Every name that secrecy_of knows must match. Counts of tokens are in each line of many jobs, and must
  // not.
  static const RE2 kHint(
      R"((?i:token(?:[^is]|$)|tokens[\\"']* ?[:=] ?(?:[^ \d]|$)|secret|pass|pwd|key|auth|cred|cookie|signature|)"
      R"(sig=|session.?id|[_-](?:pw|pat|[as]k)\b|\b[as]k\b|bearer|identified by)|密码|密钥|秘钥|口令|令牌|)" +
          command_hints() + "|" + shape_hints(),
      RE2::Latin1);
  return RE2::PartialMatch({text.data(), text.size()}, kHint);
}

void find_private_key(std::string_view text, Found& found, Sequel& sequel) {
  constexpr std::string_view kDashes = "-----";
  for (auto at = text.find("-----BEGIN "); at != kNowhere; at = text.find("-----BEGIN ", at)) {
    const auto dashes = text.find(kDashes, at + kDashes.size());
    if (dashes == kNowhere) return;
    const bool is_private = contains(text.substr(at, dashes - at), "PRIVATE KEY");
    at = dashes + kDashes.size();
    if (!is_private) continue;
    // A key inside JSON is all on this line.
    const auto end = text.find("-----END", at);
    if (const auto body = trim(text.substr(at, end - at)); !body.empty()) found.push_back({body, false});
    if (end == kNowhere) sequel = {.kind = Sequel::Kind::private_key};
  }
}

void find_after_chinese_names(std::string_view text, Found& found, Sequel& sequel) {
  for (const auto& [name, secrecy] : {std::pair<std::string_view, Secrecy>{"密码", Secrecy::certain},
                                      {"口令", Secrecy::certain},
                                      {"密钥", Secrecy::certain},
                                      {"秘钥", Secrecy::certain},
                                      {"令牌", Secrecy::likely}}) {
    for (auto at = text.find(name); at != kNowhere; at = text.find(name, at + 1))
      find_assigned(text, text.substr(at, name.size()), secrecy, found, sequel);
  }
}

// Words that are no names, and yet are followed by a secret.
void find_after_cue(std::string_view word, std::string_view rest, Found& found) {
  constexpr std::size_t kShortestBearer = 8;
  if (is_one_of<std::string_view>(word, {"Bearer", "bearer", "BEARER"}) && rest.starts_with(' ')) {
    rest = skip_spaces(rest);
    const auto token = take_bare(rest);
    if (token.size() >= kShortestBearer) consider(token, Secrecy::likely, found);
  } else if ((word.ends_with("login") || word.ends_with("save_token")) && rest.starts_with('(')) {
    rest.remove_prefix(1);
    consider(take_quoted(rest).value_or(""), Secrecy::doubtful, found);
  } else if (is_one_of<std::string_view>(word, {"IDENTIFIED", "identified"}) &&
             lower_case(rest.substr(0, 4)) == " by ") {
    rest.remove_prefix(4);
    consider(take_quoted(rest).value_or(""), Secrecy::phrase, found);
  } else if (word == "echo" && (contains(rest, "-stdin") || contains(rest, "--with-token"))) {
    rest = skip_spaces(rest.starts_with(" -n ") ? rest.substr(3) : rest);
    const auto piped = take_value(rest);
    if (skip_spaces(rest).starts_with('|')) consider(piped, Secrecy::phrase, found);
  }
}

// Prose writes "API key" as two words.
std::string_view with_qualifier(std::string_view previous, std::string_view word) {
  constexpr std::size_t kLongestQualifier = 12;
  if (previous.empty() || previous.size() > kLongestQualifier || previous.end() + 1 != word.begin() ||
      *previous.end() != ' ' || previous.starts_with('-'))
    return word;
  const std::string_view both(previous.begin(), word.end());
  const Secrecy secrecy = secrecy_of(both);
  return secrecy == Secrecy::none || secrecy > secrecy_of(word) ? both : word;
}

bool is_bare_stem(std::string_view word) {
  return is_one_of<std::string_view>(word, {"key", "Key", "KEY", "token", "Token", "TOKEN", "pass"});
}

void find_after_words(std::string_view text, Found& found, Sequel& sequel) {
  constexpr std::size_t kLongValue = 256;
  std::string_view previous;
  for (const char* at = text.begin();;) {
    at = std::find_if(at, text.end(), is_name_character);
    if (at == text.end()) return;
    // The letter of \n is no part of the word, and neither is a row of dots.
    if (*at == '.' || (at != text.begin() && at[-1] == '\\' && is_one_of(*at, {'n', 'r', 't'}))) {
      ++at;
      continue;
    }
    std::string_view word(at, std::find_if_not(at, text.end(), is_name_character));
    word = word.substr(0, word.find(".."));
    at = word.end();
    if (word.size() < 2 || is_digit(word[0])) continue;
    find_in_printed_arguments(text, word, found);
    find_after_cue(word, {word.end(), text.end()}, found);
    const std::size_t count = found.size();
    const auto name = is_bare_stem(word) ? with_qualifier(previous, word) : word;
    if (const Secrecy secrecy = secrecy_of(name); secrecy != Secrecy::none)
      find_assigned(text, name, secrecy, found, sequel);
    previous = word;
    // Or a line of nothing but names would cost its square.
    if (found.size() > count && found.back().text.size() > kLongValue)
      at = std::max(at, found.back().text.end());
  }
}

}  // namespace

void find_in_text(std::string_view text, Found& found, Sequel& sequel) {
  if (!may_hold_secret(text)) return;
  find_shapes(text, found);
  find_after_words(text, found, sequel);
  find_after_chinese_names(text, found, sequel);
  find_private_key(text, found, sequel);
}

}  // namespace jobmedic::secrets
