#include "record/secrets.h"

#include <unistd.h>

#include <utility>

#include "record/secrets/arguments.h"
#include "record/secrets/finder.h"
#include "record/secrets/names.h"
#include "record/secrets/sequels.h"

namespace jobmedic {
namespace {

using secrets::Found;

void find_in(std::string_view text, Found& found) {
  secrets::Sequel no_further_lines;
  secrets::find_in_text(text, found, no_further_lines);
}

// Secrets that overlap or touch become one mask, so that none is left half visible.
std::string covered(std::string_view text, Found found) {
  std::ranges::sort(found, {}, [](const secrets::Secret& secret) { return secret.text.begin(); });
  std::string masked;
  const char* copied = text.begin();
  for (const auto& [secret, memorable] : found) {
    if (secret.empty()) continue;
    if (secret.begin() > copied || masked.empty()) masked.append(copied, secret.begin()).append(kMask);
    copied = std::max(copied, secret.end());
  }
  return masked.append(copied, text.end());
}

bool lies_in(std::string_view part, std::string_view whole) {
  return std::less_equal()(whole.begin(), part.begin()) && std::less_equal()(part.end(), whole.end());
}

}  // namespace

bool names_a_secret(std::string_view name) { return secrets::secrecy_of(name) >= secrets::Secrecy::likely; }

void SecretMask::remember(const Found& found) {
  for (const auto& [text, memorable] : found) {
    if (memorable) known_.add(text);
  }
}

void SecretMask::learn_variable(std::string_view name, std::string_view value) {
  constexpr std::size_t kShortestKey = 16;
  auto secrecy = secrets::secrecy_of(name);
  if (secrecy == secrets::Secrecy::doubtful && name.ends_with("_KEY") && value.size() >= kShortestKey)
    secrecy = secrets::Secrecy::likely;
  // Such as DATABASE_URL, or a list of options.
  const bool may_hold_one = contains(value, "://") || contains(value, "--") || value.starts_with('{');
  if (secrecy == secrets::Secrecy::none && !may_hold_one) return;
  // Output is masked a line at a time.
  for (const auto raw : split(value, '\n')) {
    const std::string line = printable(trim(raw));
    Found found;
    if (!line.starts_with("-----") && !line.starts_with('{') && !line.starts_with('"'))
      secrets::consider_argument(line, secrecy, found);
    if (may_hold_one) find_in(line, found);
    remember(found);
  }
}

void SecretMask::learn_own_environment() {
  for (char* const* entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (const auto equals = text.find('='); equals != std::string_view::npos)
      learn_variable(text.substr(0, equals), text.substr(equals + 1));
  }
}

Found SecretMask::read_line(std::string_view line) {
  Found found;
  if (sequel_.kind != secrets::Sequel::Kind::nothing) secrets::find_announced(line, found, sequel_);
  secrets::find_in_text(line, found, sequel_);
  remember(found);
  return found;
}

void SecretMask::learn_line(std::string_view line) { read_line(line); }

Words SecretMask::mask_command(const Words& command) {
  Words words;
  for (const auto& raw : command) words.push_back(printable(raw));
  Found found;
  secrets::find_in_arguments(std::vector<std::string_view>(words.begin(), words.end()), found);
  for (const auto& word : words) find_in(word, found);
  remember(found);
  Words masked;
  for (const auto& word : words) {
    Found own;
    std::ranges::copy_if(found, std::back_inserter(own),
                         [&](const auto& secret) { return lies_in(secret.text, word); });
    known_.find(word, own);
    masked.push_back(covered(word, std::move(own)));
  }
  return masked;
}

std::string SecretMask::mask_text(std::string text) const {
  Found found;
  find_in(text, found);
  known_.find(text, found);
  if (found.empty()) return text;
  return covered(text, std::move(found));
}

std::string SecretMask::mask_line(std::string line) {
  Found found = read_line(line);
  known_.find(line, found);
  if (found.empty()) return line;
  return covered(line, std::move(found));
}

std::string SecretMask::mask_known(std::string text) const {
  std::string masked;
  std::size_t copied = 0;
  Found found;
  for (const auto line : split(text, '\n')) {
    known_.find(line, found);
    if (found.empty()) continue;
    const auto start = static_cast<std::size_t>(line.data() - text.data());
    masked.append(text, copied, start - copied).append(covered(line, std::exchange(found, {})));
    copied = start + line.size();
  }
  if (copied == 0) return text;
  return masked.append(text, copied);
}

}  // namespace jobmedic
