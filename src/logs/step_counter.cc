#include "logs/step_counter.h"

#include <algorithm>
#include <array>
#include <functional>

#include "catalogue/phases.h"

namespace jobmedic {
namespace {

constexpr std::size_t kMostCounters = 512;
constexpr std::size_t kMostCountersOnALine = 6;

constexpr auto kLabels = std::to_array<std::string_view>(
    {"step",    "iter",  "epoch",  "batch",       "iteration", "global_step", "steps",
     "step_id", "iters", "it",     "batch_id",    "batch_idx", "epoch_id",    "pass",
     "episode", "round", "update", "num_updates", "request",   "sample",      "shard",
     "chunk",   "image", "frame",  "trial"});

constexpr std::size_t kMostDigits = 18;
constexpr std::uint64_t kMultiplier = 0x100000001B3;

bool is_same_word(std::string_view text, std::string_view lower) {
  return std::ranges::equal(text, lower, {}, [](char c) { return lower_case(c); });
}

// The counter's name that `before` ends with, as in "step ", "Epoch: [" or "'global_step': ".
std::string_view label_at_end(std::string_view before) {
  const auto is_filler = [](char c) {
    return c == ' ' || c == ':' || c == '=' || c == '[' || c == '(' || c == '#' || c == '\'' || c == '"' ||
           c == '\t';
  };
  std::size_t end = before.size();
  while (end > 0 && is_filler(before[end - 1])) --end;
  std::size_t start = end;
  while (start > 0 && (is_letter(before[start - 1]) || before[start - 1] == '_')) --start;
  if (start == end) return before.substr(0, end).ends_with("第") ? kLabels[0] : "";
  const auto word = before.substr(start, end - start);
  const char initial = lower_case(word[0]);
  for (const auto label : kLabels) {
    if (label[0] == initial && is_same_word(word, label)) return label;
  }
  return {};
}

std::string_view take_digits(std::string_view& text) {
  const std::string_view digits{text.begin(),
                                std::ranges::find_if(text, [](char c) { return !is_digit(c); })};
  text.remove_prefix(digits.size());
  return digits;
}

Count value_of(std::string_view digits) {
  Count value = 0;
  for (const char digit : digits) value = value * 10 + (digit - '0');
  return value;
}

std::string_view take_total(std::string_view& text) {
  std::string_view rest = text;
  if (rest.starts_with('/')) {
    rest.remove_prefix(1);
  } else if (rest.starts_with(" / ") || rest.starts_with(" of ")) {
    rest.remove_prefix(3);
  } else {
    return text.substr(0, 0);
  }
  while (rest.starts_with(' ')) rest.remove_prefix(1);
  const auto digits = take_digits(rest);
  if (!digits.empty()) text = rest;
  return digits;
}

// Dates, paths, versions and decimals also put slashes between digits.
bool stands_alone(std::string_view before, std::string_view after) {
  const bool glued_left =
      !before.empty() && (is_letter(before.back()) || is_one_of(before.back(), {'/', '.', '_', '-'}));
  const bool glued_right =
      !after.empty() && (is_letter(after[0]) || after[0] == '/' || after[0] == '_' ||
                         (after[0] == '.' && after.size() > 1 && after[1] != '.' && after[1] != ' '));
  const bool month_and_day = after.size() > 3 && after[0] == ' ' && is_digit(after[1]) && after[3] == ':';
  return !glued_left && !glued_right && !month_and_day;
}

bool counts_failures(std::string_view line) {
  // Each word is found by its rarest letter, which is far quicker than a search for the word.
  constexpr auto kWords = std::to_array<std::pair<std::string_view, std::size_t>>(
      {{"retry", 4}, {"retries", 4}, {"attempt", 4}, {"reconnect", 2}, {"waiting", 6}});
  return std::ranges::any_of(kWords, [&](const auto& entry) {
    const auto& [word, offset] = entry;
    for (auto at = line.find(word[offset], offset); at != std::string_view::npos;
         at = line.find(word[offset], at + 1)) {
      const std::size_t start = at - offset;
      if (lower_case(line[start]) == word[0] && is_same_word(line.substr(start, word.size()), word) &&
          (start == 0 || !is_letter(line[start - 1])))
        return true;
    }
    return false;
  });
}

bool has_total(const CounterSpot& spot) { return spot.total.length > 0 || spot.percent; }

bool tells_of_loading(std::string_view line) {
  constexpr auto kWords = std::to_array<std::string_view>({"oading", "oaded", "aching", "加载"});
  return std::ranges::any_of(kWords, [&](std::string_view word) { return contains(line, word); }) &&
         !contains(line, "ownload");
}

// Elsewhere a share is an accuracy or a usage, and no progress.
std::optional<CounterSpot> share_loaded(std::string_view line) {
  const auto sign = line.find('%');
  if (sign == std::string_view::npos || sign == 0 || !tells_of_loading(line)) return std::nullopt;
  auto number = line.substr(0, sign);
  number.remove_prefix(number.find_last_not_of("0123456789.") + 1);
  while (number.starts_with('.')) number.remove_prefix(1);
  const auto whole = take_digits(number);
  if (whole.empty() || whole.size() > 3) return std::nullopt;
  return CounterSpot{.value = Span::of(whole, line), .percent = true};
}

}  // namespace

std::vector<CounterSpot> locate_counters(std::string_view line) {
  std::vector<CounterSpot> spots;
  for (auto rest = line; spots.size() < kMostCountersOnALine;) {
    rest = {std::ranges::find_if(rest, [](char c) { return is_digit(c); }), rest.end()};
    if (rest.empty()) break;
    const auto before = line.substr(0, line.size() - rest.size());
    const auto value = take_digits(rest);
    const auto total = take_total(rest);
    if (value.size() > kMostDigits || total.size() > kMostDigits) continue;
    auto label = label_at_end(before);
    // Without a total, "it 5" is English and "steps: 100" is a setting.
    if (total.empty() && !label.empty() && is_one_of<std::string_view>(label, {"it", "steps", "iters"}))
      label = {};
    if (label.empty() && total.empty() && rest.starts_with("it [")) label = "item";
    if (label.empty() && (total.empty() || !stands_alone(before, rest))) continue;
    const bool fraction = rest.size() > 1 && rest[0] == '.' && is_digit(rest[1]);
    spots.push_back({label, std::hash<std::string_view>{}(label), Span::of(value, line),
                     Span::of(total, line), fraction, label.starts_with("epoch") || label == "pass"});
  }
  if (const auto share = spots.empty() ? share_loaded(line) : std::nullopt) spots.push_back(*share);
  if (!spots.empty() && counts_failures(line)) spots.clear();
  // "Loaded shard 3/170, sample 3000" counts one thing in two ways.
  const bool alone =
      spots.size() <= 1 || (std::ranges::none_of(spots, &CounterSpot::of_epochs) && tells_of_loading(line));
  if (alone && spots.size() > 1 && std::ranges::any_of(spots, has_total))
    std::erase_if(spots, std::not_fn(has_total));
  // "Epoch 2 validation 7/50" is all about the validation.
  const auto phase =
      spots.empty() ? std::nullopt : phase_of_words({line.begin(), spots.back().value.in(line).begin()});
  for (auto& spot : spots) {
    spot.alone = alone;
    spot.phase = phase;
  }
  return spots;
}

Step Position::step() const {
  auto text = std::string(label.empty() ? kLabels[0] : label).append(" ").append(std::to_string(value));
  if (total > 0) text.append("/").append(std::to_string(total));
  return {std::move(text), value,          total > 0 ? std::optional(total) : std::nullopt,
          repeats,         !label.empty(), phase};
}

StepCounter::Counter& StepCounter::counter_for(std::uint64_t key) {
  constexpr std::size_t kSlots = 2 * kMostCounters;
  if (counters_.empty() || used_ == kMostCounters) {
    counters_.assign(kSlots, {});
    used_ = 0;
  }
  std::size_t slot = key % kSlots;
  while (counters_[slot].moves > 0 && counters_[slot].key != key) slot = (slot + 1) % kSlots;
  if (counters_[slot].moves == 0) ++used_;
  counters_[slot].key = key;
  return counters_[slot];
}

void StepCounter::follow_epoch(Count epoch, Count total) {
  if (first_epoch_ < 0) first_epoch_ = epoch;
  if (total > 0) epoch_total_ = total;
  if (epoch != epoch_) ++(epoch > epoch_ ? epochs_ : epoch_restarts_);
  epoch_ = epoch;
}

std::optional<Count> StepCounter::epochs_left() const {
  if (epoch_total_ == 0) return std::nullopt;
  return std::max<Count>(epoch_total_ - epoch_ - (first_epoch_ == 0 ? 1 : 0), 0);
}

bool StepCounter::read(std::string_view line, std::span<const CounterSpot> spots, std::optional<int> rank) {
  largest_.reset();
  has_epoch_on_line_ = std::ranges::any_of(spots, &CounterSpot::of_epochs);
  Count most_moves = 0;
  for (const CounterSpot& spot : spots) {
    const Count value = value_of(spot.value.in(line));
    const Count total = spot.percent ? 100 : value_of(spot.total.in(line));
    if (spot.of_epochs) follow_epoch(value, total);
    if (has_total(spot) && (value > total || total < 2)) continue;
    if (!spot.fraction && value >= largest_.value_or(0)) {
      largest_ = value;
      total_ = total;
    }
    const auto key =
        (static_cast<std::uint64_t>(total) * kMultiplier + static_cast<std::uint64_t>(rank.value_or(-1))) ^
        spot.label_hash;
    auto& counter = counter_for(key);
    if (value == counter.value) continue;
    if (value < counter.value) ++restarts_;
    counter.restarted = counter.restarted || value < counter.value;
    counter.value = value;
    if (++counter.moves < most_moves) continue;
    most_moves = counter.moves;
    Position& latest = latest_ ? *latest_ : latest_.emplace();
    latest.label = spot.label;
    latest.value = value;
    latest.total = total;
    latest.phase = spot.phase;
    latest.key = key;
    latest.of_epochs = spot.of_epochs;
    latest.repeats = counter.restarted || !spot.alone;
  }
  return most_moves > 0;
}

}  // namespace jobmedic
