#include "record/secrets.h"

#include <re2/re2.h>

#include <algorithm>

namespace jobmedic {
namespace {

constexpr std::size_t kShortestRemembered = 6;  // masking "1" or "true" everywhere would ruin the log
constexpr std::size_t kMostRemembered = 64;

// A cheap test that spares nearly every line the patterns below.
bool may_hold_secret(std::string_view text) {
  static const RE2 kHint(
      R"((?i:token|secret|pass|pwd|key|auth|credential|cookie|bearer|sig=|signature|login)|://|密码|)"
      R"(hf_|sk-|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|A[KS]IA|AIza|LTAI|eyJ|wandb_v1_)",
      RE2::Latin1);
  return RE2::PartialMatch({text.data(), text.size()}, kHint);
}

bool is_setting(std::string_view value) {
  const auto lower = lower_case(value);
  return is_one_of<std::string_view>(lower, {"", "true", "false", "none", "null", kMask});
}

// In logs and flags, a bare "token" is as often a tokenizer's as a credential.
bool is_secret_value(std::string_view name, std::string_view value) {
  if (!names_a_secret(name) || is_setting(value)) return false;
  const auto lower = lower_case(name);
  return (lower != "token" && lower != "auth") ||
         (value.size() >= kShortestRemembered &&
          value.find_first_not_of("0123456789.") != std::string_view::npos);
}

// NAME=VALUE, "name": "value" and --name value.
std::string mask_assignments(std::string_view text) {
  static const RE2 kName(R"re((?:--([\w.-]+)[ \t]+|([A-Za-z_][\w.-]*)\\?["']?[ \t]*[=:][ \t]*))re");
  static const RE2 kValue(R"re((?:(?i:bearer|basic|token) +)?(?:\\?"([^"]*)|'([^']*)|([^\s"',;&)}]+)))re");
  std::string masked;
  re2::StringPiece rest(text.data(), text.size());
  const char* copied = text.data();
  for (re2::StringPiece flag, key; RE2::FindAndConsume(&rest, kName, &flag, &key);) {
    const std::string_view name(flag.empty() ? key.data() : flag.data(), flag.size() + key.size());
    if (!names_a_secret(name) || std::string_view(rest.data(), rest.size()).starts_with("--")) continue;
    re2::StringPiece double_quoted;
    re2::StringPiece single_quoted;
    re2::StringPiece bare;
    if (!RE2::Consume(&rest, kValue, &double_quoted, &single_quoted, &bare)) continue;
    const auto value = std::max({double_quoted, single_quoted, bare});
    if (!is_secret_value(name, {value.data(), value.size()})) continue;
    masked.append(copied, value.data()).append(kMask);
    copied = value.data() + value.size();
  }
  return masked.append(copied, text.data() + text.size());
}

void mask_shapes(std::string& text) {
  static const RE2 kUrlPassword(R"((://[^/\s:@]*:)[^/\s]+@)");
  static const RE2 kUrlToken(R"((://)[\w-]{20,}@)");
  static const RE2 kIntroduced(
      R"(((?i:\bbearer +|[?&](?:sig|signature|x-amz-signature|key)=)|\bwandb login +(?:--\S+ +)*))"
      R"([\w.~+/=%-]{8,})");
  static const RE2 kChinesePassword(R"((密码\s*(?::|：|=)\s*)\S+)");
  static const RE2 kIssuedToken(
      R"(\b(?:(?:hf_|gh[pousr]_)[A-Za-z0-9]{16,}|(?:sk-|github_pat_|glpat-|xox[a-z]-|AIza|wandb_v1_)[\w-]{16,}|)"
      R"(A[KS]IA[A-Z0-9]{16}|LTAI[A-Za-z0-9]{12,}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*))");
  RE2::GlobalReplace(&text, kUrlPassword, R"(\1***@)");
  RE2::GlobalReplace(&text, kUrlToken, R"(\1***@)");
  RE2::GlobalReplace(&text, kIntroduced, R"(\1***)");
  RE2::GlobalReplace(&text, kChinesePassword, R"(\1***)");
  RE2::GlobalReplace(&text, kIssuedToken, "***");
}

}  // namespace

bool names_a_secret(std::string_view name) {
  std::string joined = lower_case(name);
  std::ranges::replace_if(joined, [](char c) { return c == '-' || c == '.'; }, '_');
  const auto ends_with_any = [&](std::initializer_list<std::string_view> endings) {
    return std::ranges::any_of(endings, [&](std::string_view ending) { return joined.ends_with(ending); });
  };
  if (ends_with_any({"bos_token", "eos_token", "pad_token", "unk_token", "sep_token", "cls_token",
                     "mask_token", "per_token", "next_token", "first_token", "image_token", "special_token",
                     "/token"})) {
    return false;
  }
  return joined == "auth" ||
         ends_with_any({"token",      "secret",    "password",    "passwd",      "passphrase",
                        "_pass",      "_pwd",      "credential",  "credentials", "authorization",
                        "_auth",      "cookie",    "apikey",      "api_key",     "accesskey",
                        "access_key", "secretkey", "secret_key",  "privatekey",  "private_key",
                        "auth_key",   "app_key",   "account_key", "wandb_key",   "license_key",
                        "openai_key"});
}

void SecretMask::remember(std::string_view value) {
  // A path to a key file is no secret, and masking it would hide a "file not found".
  if (value.size() < kShortestRemembered || value.starts_with('/') || is_setting(value)) return;
  if (known_.size() >= kMostRemembered || std::ranges::find(known_, value) != known_.end()) return;
  known_.emplace_back(value);
  // Longest first, or a secret that contains another would be left half visible.
  std::ranges::sort(known_, std::greater{}, &std::string::size);
}

void SecretMask::learn_variable(std::string_view name, std::string_view value) {
  constexpr std::size_t kShortestKey = 16;
  if (names_a_secret(name) || (name.ends_with("_KEY") && value.size() >= kShortestKey))
    remember(printable(value));
}

Words SecretMask::mask_command(const Words& command) {
  Words masked;
  bool after_secret_flag = false;
  for (const auto& raw : command) {
    auto word = printable(raw);
    const auto equals = word.find('=');
    const auto name = word.substr(0, equals);
    const bool secret_name = !contains(name, " ") && names_a_secret(name);
    const bool is_value = after_secret_flag && !word.starts_with("--");
    after_secret_flag = secret_name && equals == std::string::npos && word.starts_with('-');
    if (is_value || (secret_name && equals != std::string::npos)) {
      const auto value_at = is_value ? 0 : equals + 1;
      remember(word.substr(value_at));
      if (!is_setting(word.substr(value_at))) word.erase(value_at).append(kMask);
    }
    masked.push_back(std::move(word));
  }
  for (auto& word : masked) word = mask_text(std::move(word));
  return masked;
}

std::string SecretMask::mask_text(std::string text) const {
  for (const auto& secret : known_) {
    for (auto at = text.find(secret); at != std::string::npos; at = text.find(secret, at + kMask.size())) {
      text.replace(at, secret.size(), kMask);
    }
  }
  if (!may_hold_secret(text)) return text;
  mask_shapes(text);
  return mask_assignments(text);
}

std::string SecretMask::mask_line(std::string line) {
  constexpr std::string_view kKeyBanner = "PRIVATE KEY-----";
  if (const auto banner = line.find(kKeyBanner); banner != std::string::npos) {
    in_private_key_ = !contains(line, "-----END");
    // A key inside JSON is all on this line.
    if (banner + kKeyBanner.size() < line.size())
      line.replace(banner + kKeyBanner.size(), std::string::npos, kMask);
  } else if (in_private_key_) {
    in_private_key_ = !contains(line, " ");
    if (in_private_key_) return std::string(kMask);
  }
  return mask_text(std::move(line));
}

}  // namespace jobmedic
