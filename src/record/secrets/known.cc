#include "record/secrets/known.h"

#include <fmt/core.h>

#include <cstring>
#include <ranges>
#include <utility>

#include "record/secrets/names.h"
#include "record/secrets/values.h"

namespace jobmedic::secrets {
namespace {

constexpr std::size_t kShortest = 6;  // masking "1" or "true" everywhere would ruin the log
constexpr std::size_t kShortestEncoded = 8;
constexpr std::size_t kShortestPiece = 12;
constexpr std::size_t kUnmistakablePiece = 32;
constexpr std::size_t kLongest = 2048;
constexpr std::size_t kMostBytes = 16384;
constexpr std::size_t kIndexedEnd = 24;  // of a long value, the middle is indexed only sparsely
constexpr std::size_t kSparseStep = 7;
constexpr std::size_t kStride = 2;  // what is longer than kShortest is met at every other byte
constexpr std::size_t kMostAlike = 8;
constexpr unsigned kSieveBits = 17;
constexpr std::size_t kBitsInWord = 64;

std::uint64_t key_at(std::string_view text, std::size_t at) {
  std::uint32_t head = 0;
  std::uint16_t tail = 0;
  static_assert(sizeof head + sizeof tail == kShortest);
  std::memcpy(&head, text.data() + at, sizeof head);
  std::memcpy(&tail, text.data() + at + sizeof head, sizeof tail);
  return std::uint64_t{tail} << 32U | head;
}

std::size_t hash_of(std::uint64_t key) { return (key * 0x9E3779B97F4A7C15U) >> (kBitsInWord - kSieveBits); }

std::string percent_encoded(std::string_view value, std::string_view spared, bool plus_for_space) {
  std::string encoded;
  for (const char c : value) {
    if (is_name_character(c) || spared.find(c) != std::string_view::npos) {
      encoded += c;
    } else {
      encoded += c == ' ' && plus_for_space ? "+" : fmt::format("%{:02X}", static_cast<unsigned char>(c));
    }
  }
  return encoded;
}

std::string percent_decoded(std::string_view value) {
  std::string decoded;
  for (; !value.empty(); value.remove_prefix(1)) {
    const auto code = value.size() > 2 && value[0] == '%' ? parse_hex(value.substr(1, 2)) : std::nullopt;
    decoded += code ? static_cast<char>(*code) : value[0];
    if (code) value.remove_prefix(2);
  }
  return printable(decoded);
}

std::string escaped(std::string_view value, char quote, std::string_view spelling) {
  std::string text;
  for (const char c : value) {
    if (c == '\\' && spelling[0] == '\\') text += c;
    text += c == quote ? spelling : std::string_view(&c, 1);
  }
  return text;
}

// The digits of base64 that depend on the value alone, when it starts `lead` bytes into a group of three.
std::string base64_core(std::string_view value, std::size_t lead) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string digits;
  for (std::size_t bit = (6 - 2 * lead) % 6; bit + 6 <= value.size() * 8; bit += 6) {
    const auto byte = [&](std::size_t at) {
      return at < value.size() ? static_cast<unsigned char>(value[at]) : 0U;
    };
    const unsigned pair = byte(bit / 8) << 8U | byte(bit / 8 + 1);
    digits += kDigits[pair >> (10 - bit % 8) & 63U];
  }
  return digits;
}

bool is_base64(char c) { return is_alphanumeric(c) || c == '+' || c == '/'; }

// A word or a number is also a part of other words and numbers.
bool runs_on(std::string_view before, std::string_view piece, std::string_view after) {
  constexpr std::size_t kLongestNumber = 12;
  const bool number = piece.size() <= kLongestNumber && std::ranges::all_of(piece, is_digit);
  if (!number && !is_plain_word(piece)) return false;
  const auto continues = [&](char c) { return number ? is_digit(c) : is_letter(c); };
  return (!before.empty() && !before.ends_with("\\n") &&
          (continues(before.back()) || (number && before.back() == '.'))) ||
         (!after.empty() && continues(after[0]));
}

bool is_cut_before(std::string_view before) {
  return trim(before).empty() || before.ends_with("...") || before.ends_with("…") ||
         before.ends_with("[...] ") || before.ends_with("│ ");
}

bool is_cut_after(std::string_view after) {
  after = skip_spaces(after);
  return after.empty() || after.starts_with("...") || after.starts_with("…") || after.starts_with("[...]") ||
         after.starts_with("│");
}

}  // namespace

void Known::add(std::string_view value) {
  value = value.substr(0, kLongest);
  if (value.size() < kShortest || std::ranges::find(values_, value) != values_.end()) return;
  if (bytes_ + value.size() > kMostBytes) make_room();
  index(values_.emplace_back(value));
  ++lessons_;
}

// The oldest came from the environment and the command, and stay valid for the whole run.
void Known::make_room() {
  const std::vector<std::string> all = std::exchange(values_, {});
  const std::size_t total = std::exchange(bytes_, 0);
  forms_.clear();
  places_.clear();
  sieve_.clear();
  std::size_t older = 0;
  for (const auto& value : all) {
    if (older < total / 2 || older >= total - total / 4) index(values_.emplace_back(value));
    older += value.size();
  }
}

void Known::index(const std::string& value) {
  bytes_ += value.size();
  Words spellings{value,
                  percent_encoded(value, "~", false),
                  percent_encoded(value, "~/", false),
                  percent_encoded(value, "~", true),
                  percent_decoded(value),
                  escaped(value, '"', "\\\""),
                  escaped(value, '\'', "\\'"),
                  escaped(value, '\'', "'\\''"),
                  escaped(value, '\'', "'\"'\"'")};
  std::ranges::sort(spellings);
  spellings.erase(std::ranges::unique(spellings).begin(), spellings.end());
  for (auto& spelling : spellings) index(Form{std::move(spelling)});
  for (std::size_t lead = 0; lead < 3 && value.size() >= kShortestEncoded; ++lead)
    index(Form{base64_core(value, lead), true});
}

void Known::index(Form form) {
  sieve_.resize((std::size_t{1} << kSieveBits) / kBitsInWord);
  const std::size_t size = form.text.size();
  has_shortest_ = has_shortest_ || size == kShortest;
  for (std::size_t offset = 0; offset + kShortest <= size && (offset < kStride || !form.base64); ++offset) {
    if (offset >= kIndexedEnd && offset + kIndexedEnd < size && offset % kSparseStep != 0) continue;
    const auto key = key_at(form.text, offset);
    if (offset >= kStride && places_.count(key) >= kMostAlike) continue;
    places_.emplace(key, Place{forms_.size(), offset});
    sieve_[hash_of(key) / kBitsInWord] |= std::uint64_t{1} << hash_of(key) % kBitsInWord;
  }
  forms_.push_back(std::move(form));
}

// What is to be masked, given that the text at `at` starts as the form does at `place`.
std::string_view Known::match(std::string_view text, std::size_t at, const Place& place) const {
  const Form& form = forms_[place.form];
  const std::string_view value = form.text;
  std::size_t offset = place.offset;
  for (; at > 0 && offset > 0 && text[at - 1] == value[offset - 1]; --at) --offset;
  const auto rest = text.substr(at);
  const std::string_view piece(rest.begin(), std::ranges::mismatch(rest, value.substr(offset)).in1);
  const auto before = text.substr(0, at);
  const auto after = rest.substr(piece.size());
  const bool whole = piece.size() == value.size();
  if (form.base64) {
    if (!whole) return {};
    const char* end = std::ranges::find_if(after, [](char c) { return !is_base64(c) && c != '='; });
    return {std::ranges::find_if_not(before | std::views::reverse, is_base64).base(), end};
  }
  if (whole) return runs_on(before, piece, after) ? std::string_view() : piece;
  // A piece of a phrase may be an ordinary word.
  const bool at_a_cut = (offset == 0 && is_cut_after(after)) ||
                        (offset + piece.size() == value.size() && is_cut_before(before));
  const bool telling = piece.size() >= kUnmistakablePiece ||
                       (at_a_cut && !is_plain_word(piece) && std::ranges::any_of(piece, is_letter)) ||
                       (piece.size() >= kShortestPiece && looks_random(piece, kShortestEncoded));
  return telling ? piece : std::string_view();
}

void Known::find(std::string_view text, Found& found) const {
  if (sieve_.empty()) return;
  const char* covered = text.begin();
  const std::uint64_t* sieve = sieve_.data();
  const std::size_t stride = has_shortest_ ? 1 : kStride;
  for (std::size_t at = 0; at + kShortest <= text.size(); at += stride) {
    const auto key = key_at(text, at);
    if ((sieve[hash_of(key) / kBitsInWord] >> hash_of(key) % kBitsInWord & 1U) == 0) continue;
    const auto [first, last] = places_.equal_range(key);
    for (auto entry = first; entry != last; ++entry) {
      const auto piece = match(text, at, entry->second);
      if (piece.empty()) continue;
      found.push_back({piece, false});
      covered = std::max(covered, piece.end());
    }
    // Another value may start inside this one, and is then found from where it sticks out.
    const std::size_t reach = kShortest + stride - 1;
    at = std::max(at + reach, static_cast<std::size_t>(covered - text.begin())) - reach;
  }
}

}  // namespace jobmedic::secrets
