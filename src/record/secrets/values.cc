#include "record/secrets/values.h"

#include <re2/re2.h>

#include <utility>

#include "record/secrets/names.h"

namespace jobmedic::secrets {
namespace {

constexpr std::size_t kShortestToken = 6;
constexpr std::size_t kStretchOfAKey = 12;
constexpr std::size_t kStretchOfAPassword = 7;
constexpr std::size_t kLongestWord = 16;

// Settings, types, and what follows a prompt for a password.
constexpr std::string_view kNoSecrets =
    "true false none null nil yes no on off 0 1 nan inf -inf auto empty unset not set required optional "
    "missing invalid expired undefined redacted hidden masked str string bytes bool int secretstr traceback "
    "bearer basic";

// Defaults that everyone knows, and that are ordinary words in a log.
constexpr std::string_view kNotWorthRemembering =
    "password secret default example changeme postgres python pytorch training docker ubuntu nvidia wandb "
    "localhost anonymous disabled enabled offline ollama unused dummy";

bool matches(const RE2& pattern, std::string_view text) {
  return RE2::FullMatch({text.data(), text.size()}, pattern);
}

bool is_placeholder(std::string_view value) {
  if (value.find_first_not_of("*. \t-=|>[]{}()") == std::string_view::npos) return true;
  if (value.size() < kLongestWord && is_listed(lower_case(value), kNoSecrets)) return true;
  if (is_letter(value[0]) || value.size() == 1) return false;
  static const RE2 kStandIn(
      R"(\$[A-Z_]+|\$\{.*|\$\(.*|\{\{.*|\{[a-z_.]*\}?\.?|<[a-zA-Z_|/ -]*>?|\[[A-Za-z_]+\]?|%s|)"
      R"(-?\d+\.\d+(?:e[-+]?\d+)?(?:%|m?s)?)",
      RE2::Latin1);
  return matches(kStandIn, value);
}

// A path to a key file is no secret, and masking it would hide a "file not found".
bool is_path(std::string_view value) {
  if (value.starts_with("./") || value.starts_with("../") || value.starts_with("~/")) return true;
  if (!value.starts_with('/')) return false;
  const bool base64 = value.find_first_of("._-") == std::string_view::npos &&
                      value.size() >= 2 * kStretchOfAKey && std::ranges::any_of(value, is_upper) &&
                      looks_random(value, kStretchOfAPassword);
  return !base64 && (value.rfind('/') > 0 || !looks_random(value, kStretchOfAPassword));
}

bool names_a_file(std::string_view value) {
  const auto dot = value.rfind('.');
  return contains(value, "://") ||
         (dot != std::string_view::npos &&
          is_listed(value.substr(dot + 1),
                    "json jsonl yaml yml txt csv pem key crt pt pth bin ckpt safetensors "
                    "tar gz zip parquet jpg jpeg png wav flac mp3 mp4 npy py"));
}

bool is_ascii(std::string_view value) {
  return std::ranges::all_of(value, [](char c) { return static_cast<unsigned char>(c) < 0x80; });
}

bool could_be_a_tokenizers(std::string_view value) {
  constexpr std::size_t kLongestNumber = 11;
  if (value.size() < kShortestToken || !is_ascii(value) || value.starts_with("##") ||
      value.starts_with(' ') || value.starts_with('<'))
    return true;
  return !std::ranges::any_of(value, is_letter) &&
         (value.size() <= kLongestNumber || !std::ranges::all_of(value, is_digit));
}

bool stretch_is_random(std::string_view stretch, std::size_t shortest) {
  constexpr std::size_t kShortestInOneCase = 20;  // the ids of samples are capitals and digits
  if (stretch.size() < shortest || is_camel_case(stretch)) return false;
  const bool lower = std::ranges::any_of(stretch, is_lower);
  if (std::ranges::any_of(stretch, is_digit))
    return lower || (std::ranges::any_of(stretch, is_upper) &&
                     (stretch.size() >= kShortestInOneCase || shortest < kStretchOfAKey));
  return lower && std::cmp_greater(std::ranges::count_if(stretch, is_upper) * 4, stretch.size()) &&
         stretch.size() >= kStretchOfAKey;
}

bool looks_like_a_key(std::string_view value) {
  // "transformer12" and "efficientnetb7" are names, for all their length.
  static const RE2 kNumberedName(R"((?:[a-z]{1,20}\d{0,2}[_./-]+|\d+[_./-]+)*[a-z]{1,16}\d{0,2})");
  return looks_random(value, kStretchOfAKey) && !contains(value, " ") && !names_a_file(value) &&
         !matches(kNumberedName, value);
}

bool closes_a_string(std::string_view after) {
  return after.empty() || contains(" \t,:;)]}\\\"'.>", after.substr(0, 1));
}

}  // namespace

std::optional<std::size_t> match_start(const RE2& pattern, std::string_view text) {
  re2::StringPiece match;
  if (!pattern.Match({text.data(), text.size()}, 0, text.size(), RE2::ANCHOR_START, &match, 1))
    return std::nullopt;
  return match.size();
}

bool skip(const RE2& pattern, std::string_view& text) {
  const auto length = match_start(pattern, text);
  text.remove_prefix(length.value_or(0));
  return length.has_value();
}

std::string_view skip_spaces(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(" \t"), text.size()));
}

bool is_plain_word(std::string_view value) {
  return !value.empty() && value.size() <= kLongestWord && is_letter(value[0]) &&
         std::ranges::all_of(value.substr(1), is_lower);
}

bool is_plain_text(std::string_view value) {
  return is_plain_word(value) ||
         (contains(value, " ") && !contains(value, "=") && !looks_random(value, kStretchOfAPassword));
}

bool is_camel_case(std::string_view value) {
  if (std::ranges::none_of(value, is_upper)) return false;
  static const RE2 kWords(R"([a-z]*(?:(?:[A-Z][a-z]{2,}|To|Is|Of|In|LM|QA)\d{0,3}){2,})");
  return matches(kWords, value);
}

bool looks_random(std::string_view value, std::size_t shortest_stretch) {
  while (!value.empty()) {
    const auto length =
        static_cast<std::size_t>(std::ranges::find_if_not(value, is_alphanumeric) - value.begin());
    if (stretch_is_random(value.substr(0, length), shortest_stretch)) return true;
    value.remove_prefix(std::min(length + 1, value.size()));
  }
  return false;
}

void consider(std::string_view value, Secrecy secrecy, Found& found) {
  if (secrecy == Secrecy::none || (secrecy <= Secrecy::likely && could_be_a_tokenizers(value))) return;
  if (secrecy == Secrecy::doubtful && !looks_like_a_key(value)) return;
  if (secrecy == Secrecy::likely && (is_plain_text(value) || names_a_file(value))) return;
  if (is_placeholder(value) || is_path(value)) return;
  found.push_back({value, !contains(value, kMask) && !is_listed(lower_case(value), kNotWorthRemembering)});
}

void consider_loosely(std::string_view value, Secrecy secrecy, Found& found) {
  if (secrecy < Secrecy::certain) {
    consider(value, std::min(secrecy, Secrecy::doubtful), found);
  } else if (looks_random(value, kStretchOfAPassword) && !names_a_file(value)) {
    consider(value, secrecy, found);
  }
}

std::size_t quote_length(std::string_view text) {
  const auto at = text.find_first_not_of('\\');
  return at != std::string_view::npos && (text[at] == '"' || text[at] == '\'') ? at + 1 : 0;
}

std::optional<std::string_view> take_quoted(std::string_view& text) {
  std::string_view quote = text.substr(0, quote_length(text));
  if (quote.empty()) return std::nullopt;
  if (text.starts_with(R"(""")") || text.starts_with("'''")) quote = text.substr(0, 3);
  text.remove_prefix(quote.size());
  return take_until_quote(text, quote);
}

std::string_view take_until_quote(std::string_view& text, std::string_view quote) {
  std::size_t at = 0;
  while (at < text.size()) {
    const auto rest = text.substr(at);
    // The ways in which shells and YAML put a quotation mark inside a string.
    std::size_t inner = 0;
    for (const std::string_view spelling : {R"('\'')", R"('"'"')"}) {
      if (quote == "'" && rest.starts_with(spelling)) inner = spelling.size();
    }
    if (inner == 0 && quote == "'" && at > 0 && rest.size() > 2 && rest.starts_with("''") &&
        !closes_a_string(rest.substr(2)))
      inner = 2;
    if (inner == 0 && rest.starts_with(quote)) break;
    at += std::max<std::size_t>(inner, rest[0] == '\\' ? 2 : 1);
  }
  const auto value = text.substr(0, at);
  text.remove_prefix(std::min(at + quote.size(), text.size()));
  return value;
}

std::string_view take_bare(std::string_view& text) {
  std::size_t at = 0;
  for (; at < text.size() && text[at] != ' ' && text[at] != '\t'; ++at) {
    const auto rest = text.substr(at);
    const auto quote = quote_length(rest.substr(0, kLongestWord));
    if (quote > 0 && closes_a_string(rest.substr(quote))) break;
    if (rest.starts_with("\\r\\n") || rest.starts_with("\\n") || rest.starts_with("\\x0a") ||
        rest.starts_with("</") || rest.starts_with("，") || rest.starts_with("。"))
      break;
    if (rest.starts_with("\\ ")) ++at;
  }
  auto word = text.substr(0, at);
  if (word.ends_with("):")) word.remove_suffix(1);
  word = word.substr(0, word.find_last_not_of(",;)]}`") + 1);
  text.remove_prefix(word.size());
  return word;
}

std::size_t indentation_of(std::string_view line) { return line.size() - skip_spaces(line).size(); }

bool skip_bar(std::string_view& text) {
  for (const std::string_view bar : {"|", "│", "┃", "║"}) {
    if (!text.starts_with(bar)) continue;
    text.remove_prefix(bar.size());
    return true;
  }
  return false;
}

std::string_view take_cell(std::string_view& text) {
  const std::string_view start = text;
  std::size_t length = 0;
  for (; !text.empty() && !skip_bar(text); text.remove_prefix(1)) ++length;
  return trim(start.substr(0, length));
}

std::string_view take_value(std::string_view& text) {
  const auto quoted = take_quoted(text);
  return quoted ? *quoted : take_bare(text);
}

bool skip_value_key(std::string_view& text) {
  static const RE2 kValueKey(R"([\s,]*\\*["']?(?i:(?:parameter)?value)\\*["']?\s*[:=]\s*)", RE2::Latin1);
  return skip(kValueKey, text);
}

}  // namespace jobmedic::secrets
