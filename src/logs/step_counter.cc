#include "logs/step_counter.h"

#include <re2/re2.h>

#include <algorithm>
#include <cctype>
#include <vector>

namespace jobmedic {
namespace {

constexpr std::size_t kMostCounters = 512;
constexpr std::size_t kMostOnALine = 6;

struct Reading {
  std::string label;
  Step step;
};

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) { return std::isalpha(static_cast<unsigned char>(c)) != 0; }

std::string_view drop_trailing(std::string_view text, std::string_view characters) {
  return text.substr(0, text.find_last_not_of(characters) + 1);
}

// The counter's name that `before` ends with, as in "step ", "Epoch: [" or "'global_step': ".
std::string label_at_end(std::string_view before) {
  if (drop_trailing(before, " ").ends_with("第")) return "第";
  const auto text = drop_trailing(before, " \t:=[(#'\"");
  auto start = text.size();
  while (start > 0 && (is_letter(text[start - 1]) || text[start - 1] == '_')) --start;
  auto word = lower_case(text.substr(start));
  const bool counts = is_one_of<std::string_view>(
      word, {"step",    "steps", "global_step", "step_id",     "iter",    "iters",    "iteration",
             "it",      "batch", "batch_id",    "batch_idx",   "epoch",   "epoch_id", "pass",
             "episode", "round", "update",      "num_updates", "request", "sample",   "shard",
             "chunk",   "image", "frame",       "trial"});
  return counts ? word : std::string();
}

std::string_view take_digits(std::string_view& text) {
  const auto digits =
      text.substr(0, static_cast<std::size_t>(std::ranges::find_if_not(text, is_digit) - text.begin()));
  text.remove_prefix(digits.size());
  return digits;
}

std::optional<Count> take_total(std::string_view& text) {
  for (const std::string_view divider : {"/", " / ", " of "}) {
    if (!text.starts_with(divider)) continue;
    auto rest = text.substr(divider.size());
    rest.remove_prefix(std::min(rest.find_first_not_of(' '), rest.size()));
    if (const auto total = parse_int(take_digits(rest))) {
      text = rest;
      return total;
    }
  }
  return std::nullopt;
}

// Dates, paths, versions and decimals also put slashes between digits.
bool stands_alone(std::string_view before, std::string_view after) {
  const bool glued_left =
      !before.empty() && (is_letter(before.back()) || contains("/._-", before.substr(before.size() - 1)));
  const bool glued_right =
      !after.empty() && (is_letter(after[0]) || after[0] == '/' || after[0] == '_' ||
                         (after[0] == '.' && after.size() > 1 && after[1] != '.' && after[1] != ' '));
  const bool month_and_day = after.size() > 3 && after[0] == ' ' && is_digit(after[1]) && after[3] == ':';
  return !glued_left && !glued_right && !month_and_day;
}

std::vector<Reading> find_counters(std::string_view line) {
  std::vector<Reading> found;
  for (auto rest = line; found.size() < kMostOnALine;) {
    rest.remove_prefix(static_cast<std::size_t>(std::ranges::find_if(rest, is_digit) - rest.begin()));
    if (rest.empty()) break;
    const auto before = line.substr(0, line.size() - rest.size());
    const auto value = parse_int(take_digits(rest));
    const auto total = take_total(rest);
    if (!value || (total && (*value > *total || *total < 2))) continue;
    auto label = label_at_end(before);
    // Without a total, "it 5" is English and "steps: 100" is a setting.
    if (!total && is_one_of<std::string_view>(label, {"it", "steps", "iters"})) label.clear();
    if (label.empty() && !total && rest.starts_with("it [")) label = "item";
    if (label.empty() && !(total && stands_alone(before, rest))) continue;
    const std::string out_of = total ? "/" + std::to_string(*total) : "";
    const std::string name = label.empty() || label == "第" ? "step" : label;
    found.push_back(
        {.label = label + out_of,
         .step = {
             .text = name + " " + std::to_string(*value).append(out_of), .value = *value, .total = total}});
  }
  return found;
}

bool counts_failures(std::string_view line) {
  static const RE2 kRetry(R"((?i)\b(?:retry|retries|retrying|attempt|reconnect|waiting))", RE2::Latin1);
  return RE2::PartialMatch({line.data(), line.size()}, kRetry);
}

}  // namespace

bool StepCounter::read(std::string_view line, std::optional<int> rank) {
  auto readings = find_counters(line);
  if (readings.empty() || counts_failures(line)) return false;
  if (counters_.size() > kMostCounters) counters_.clear();
  Count most_moves = 0;
  for (auto& [label, step] : readings) {
    auto& counter = counters_[rank ? label + "@" + std::to_string(*rank) : label];
    if (step.value == counter.value) continue;
    counter.restarted = counter.restarted || step.value < counter.value;
    counter.value = step.value;
    if (++counter.moves < most_moves) continue;
    most_moves = counter.moves;
    step.repeats = counter.restarted || readings.size() > 1;
    latest_ = std::move(step);
  }
  return most_moves > 0;
}

}  // namespace jobmedic
