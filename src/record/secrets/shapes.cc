#include "record/secrets/shapes.h"

#include <re2/re2.h>

#include <array>

#include "record/secrets/names.h"
#include "record/secrets/values.h"

namespace jobmedic::secrets {
namespace {

struct Shape {
  std::string_view prefixes;
  std::string_view marks;
  std::size_t shortest;
};

// clang-format off
constexpr auto kShapes = std::to_array<Shape>({
#include "record/secrets/token_shapes.inc"
});
// clang-format on

// Whoever knows the rest of such an address can post to it.
constexpr std::string_view kWebhooks =
    "hooks.slack.com/services/ hooks.slack.com/workflows/ hooks.slack.com/triggers/ /api/webhooks/ "
    "webhook.office.com/webhookb2/ /open-apis/bot/v2/hook/ api.telegram.org/bot sctapi.ftqq.com/ "
    "hc-ping.com/";

struct Prefix {
  std::string_view text;
  const Shape* shape;
};

const std::vector<Prefix>& prefixes() {
  static const auto kSorted = [] {
    std::vector<Prefix> all;
    for (const Shape& shape : kShapes) {
      for (const auto prefix : split(shape.prefixes, ' ')) all.push_back({prefix, &shape});
    }
    std::ranges::sort(all, {}, &Prefix::text);
    return all;
  }();
  return kSorted;
}

// "sk-learn-compatible-estimators", "hf_AutoModelForCausalLM"
bool is_made_of_words(std::string_view body) {
  static const RE2 kJoined(R"([a-z]{1,16}\d{0,4}(?:[_.-]+(?:[a-z]{1,16}\d{0,4}|\d{1,4}))+)");
  return is_camel_case(body) || RE2::FullMatch({body.data(), body.size()}, kJoined);
}

// The length of the token that starts `text`, or 0.
std::size_t token_length(std::string_view text) {
  constexpr std::size_t kShortestStump = 7;
  // No prefix starts with another, so the one just before the text in order is the only candidate.
  const auto after = std::ranges::upper_bound(prefixes(), text, {}, &Prefix::text);
  if (after == prefixes().begin() || !text.starts_with(std::prev(after)->text)) return 0;
  const auto& [prefix, shape] = *std::prev(after);
  auto body = text.substr(prefix.size());
  const std::string_view marks = shape->marks;
  body = {body.begin(), std::ranges::find_if(
                            body, [&](char c) { return !is_alphanumeric(c) && marks.find(c) == kNowhere; })};
  body = body.substr(0, body.find_last_not_of('.') + 1);
  const auto rest = text.substr(prefix.size() + body.size());
  const bool cut = rest.starts_with("...") || rest.starts_with("…") || rest.starts_with(" [...]");
  const bool enough = body.size() >= shape->shortest || (cut && looks_random(body, kShortestStump));
  return enough && !is_made_of_words(body) ? prefix.size() + body.size() : 0;
}

void find_tokens(std::string_view text, Found& found) {
  for (std::size_t at = 0; at < text.size(); ++at) {
    const auto before = text.substr(0, at);
    const bool starts_word = at == 0 || !is_alphanumeric(text[at - 1]) || before.ends_with("\\n") ||
                             before.ends_with("\\t") || (at > 2 && text[at - 3] == '%');
    const auto length = starts_word && is_letter(text[at]) ? token_length(text.substr(at)) : 0;
    if (length == 0) continue;
    found.push_back({text.substr(at, length)});
    at += length - 1;
  }
}

// The @ before the host. A password may hold @ and /, and a path may hold @ too.
std::size_t end_of_password(std::string_view rest) {
  static const RE2 kHost(R"(@(?:[\w-]+(?:\.[\w-]+)+(?::\d+)?|[\w-]+:\d+|localhost)(?:[/?,][^\s]*)?)",
                         RE2::Latin1);
  for (auto at = rest.find('@'); at != kNowhere; at = rest.find('@', at + 1)) {
    const auto tail = rest.substr(at);
    if (RE2::FullMatch({tail.data(), tail.size()}, kHost)) return at;
  }
  return rest.rfind('@');
}

// `address` follows "://".
void find_in_address(std::string_view address, Found& found) {
  constexpr std::size_t kStretchOfAToken = 16;
  const auto first_at = address.find('@');
  if (first_at == kNowhere || address.starts_with('[')) return;
  const auto colon = address.find(':');
  const auto user = address.substr(0, std::min(colon, first_at));
  if (contains(user, "/")) return;
  if (looks_random(user, kStretchOfAToken)) found.push_back({user});
  if (colon == kNowhere || colon > address.find('/')) return;
  const auto rest = address.substr(colon + 1);
  const auto end = end_of_password(rest);
  const auto digits = rest.find_first_not_of("0123456789");
  const bool is_port = digits != kNowhere && digits > 0 && rest[digits] == '/';
  if (end == kNowhere || is_port || rest.substr(end).starts_with("@sha256:")) return;
  const auto password = rest.substr(0, end);
  if (password.starts_with('/')) {
    found.push_back({password, false});
  } else {
    consider(password, Secrecy::phrase, found);
  }
}

void find_in_urls(std::string_view text, Found& found) {
  constexpr std::size_t kLongestUrl = 2048;
  for (auto at = text.find("://"); at != kNowhere; at = text.find("://", at + 1)) {
    auto rest = text.substr(at + 3, kLongestUrl);
    rest = rest.substr(0, rest.find("://"));
    find_in_address(take_bare(rest), found);
  }
  // Go's drivers write user:password@tcp(host).
  for (auto at = text.find("@tcp("); at != kNowhere; at = text.find("@tcp(", at + 1)) {
    const auto start = text.find_last_of(" \t\"'=(", at) + 1;
    const auto login = text.substr(start, at - start);
    if (contains(login, ":") && !contains(login, "://"))
      consider(login.substr(login.find(':') + 1), Secrecy::phrase, found);
  }
}

void find_webhooks(std::string_view text, Found& found) {
  constexpr std::size_t kShortestSecret = 16;
  static const auto kStarts = split(kWebhooks, ' ');
  for (const auto start : kStarts) {
    for (auto at = text.find(start); at != kNowhere; at = text.find(start, at + 1)) {
      auto rest = text.substr(at + start.size());
      const auto path = take_bare(rest);
      if (path.size() >= kShortestSecret) found.push_back({path});
      at += path.size();
    }
  }
}

}  // namespace

std::string shape_hints() {
  std::string pattern = R"(://[^\s]*@|@tcp\()";
  for (const Prefix& prefix : prefixes()) pattern.append("|").append(prefix.text);
  for (const auto start : split(kWebhooks, ' ')) pattern.append("|").append(start);
  return pattern;
}

void find_shapes(std::string_view text, Found& found) {
  find_tokens(text, found);
  if (contains(text, "@")) find_in_urls(text, found);
  if (contains(text, "/")) find_webhooks(text, found);
}

}  // namespace jobmedic::secrets
