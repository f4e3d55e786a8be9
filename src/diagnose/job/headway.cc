#include "diagnose/job/headway.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>
#include <ranges>

#include "record/headroom.h"

namespace jobmedic {
namespace {

constexpr Millis kSpeedWindow = 60s;
constexpr Count kFewestStrides = 3;
constexpr Millis kShortestSpeedBasis = 500ms;  // output is read a few times a second
constexpr std::string_view kValidationPrefix = "val ";

bool is_other_work(std::optional<Phase> phase) { return phase && *phase != Phase::training; }

// For an older record, which has no training count. A new start hides how many steps it took, so it adds
// none.
std::vector<TrainingCount> counts_from_steps(const Timeline& timeline) {
  std::vector<TrainingCount> counts;
  for (const Progress& progress : timeline.progress) {
    if (!progress.step || is_other_work(progress.step->phase)) continue;
    const Step& step = *progress.step;
    TrainingCount count{progress.time, step, 0};
    if (!counts.empty()) {
      const TrainingCount& before = counts.back();
      if (step.text == before.step.text) continue;
      const bool goes_on = step.total == before.step.total && step.value > before.step.value;
      count.done = before.done + (goes_on ? step.value - before.step.value : 0);
    }
    counts.push_back(std::move(count));
  }
  return counts;
}

std::vector<TrainingCount> training_counts(const Timeline& timeline) {
  std::vector<TrainingCount> counts;
  for (const Progress& progress : timeline.progress) {
    if (progress.training && (counts.empty() || progress.training->time > counts.back().time))
      counts.push_back(*progress.training);
  }
  return counts.empty() ? counts_from_steps(timeline) : counts;
}

Millis time_at_other_work(const Timeline& timeline, Millis from, Millis to) {
  const auto& phases = timeline.phases;
  Millis sum{};
  std::optional<Phase> phase = timeline.phase_at(from);
  for (auto next = std::ranges::upper_bound(phases, from, {}, &PhaseBegan::time);
       next != phases.end() && next->time < to; ++next) {
    if (is_other_work(phase)) sum += next->time - from;
    from = next->time;
    phase = next->phase;
  }
  return is_other_work(phase) ? sum + (to - from) : sum;
}

struct Strides {
  double steps = 0;
  Millis training{};
  Millis in_all{};
};

// The latest moves of the counter, until they cover `window`.
Strides latest_strides(const Timeline& timeline, const std::vector<TrainingCount>& counts, Millis window) {
  Strides sum;
  Count taken = 0;
  for (auto i = counts.size() - 1; i > 0 && (sum.training < window || taken < kFewestStrides); --i) {
    const TrainingCount& from = counts[i - 1];
    const TrainingCount& to = counts[i];
    if (to.done <= from.done || to.time <= from.time) continue;
    const Millis length = to.time - from.time;
    const Millis training = length - time_at_other_work(timeline, from.time, to.time);
    // Phases are sampled, so steps may fall wholly within another one. Their time is then unknown.
    if (training <= 0ms) continue;
    sum.steps += static_cast<double>(to.done - from.done);
    sum.training += training;
    sum.in_all += length;
    ++taken;
  }
  return sum;
}

void add_steps(const Job& job, Millis now, Headway& headway) {
  constexpr double kLongestWait = 1e10;  // seconds
  const Timeline& timeline = job.timeline;
  const auto counts = training_counts(timeline);
  if (counts.empty()) return;
  headway.step = counts.back().step;
  if (!job.is_watched()) return;
  headway.since_step = std::max(now - counts.back().time, 0ms);

  const bool goes_on = job.state == RunState::running;
  const Strides whole = latest_strides(timeline, counts, Millis::max());
  const Strides recent = goes_on ? latest_strides(timeline, counts, kSpeedWindow) : whole;
  if (recent.training < kShortestSpeedBasis) return;
  const double speed = headway.steps_per_second.emplace(recent.steps / seconds(recent.training));
  const auto steps_left = counts.back().left;
  if (!goes_on || job.ending.stall || !steps_left) return;
  // Evaluating and saving will go on taking their share.
  const double left = static_cast<double>(std::max<Count>(*steps_left, 0)) / speed * seconds(whole.in_all) /
                      seconds(whole.training);
  if (left < kLongestWait) headway.time_left = Millis(std::llround(left * 1000));
}

// The series that are shown, by the names that they are shown under.
std::vector<std::pair<std::string, const LossSeries*>> shown_losses(const Timeline& timeline) {
  const auto has_values = [](const LossSeries& series) {
    return !series.recent.empty() || series.bad_at_end > 0;
  };
  std::vector<std::pair<std::string, const LossSeries*>> shown;
  for (const LossCurve& curve : timeline.losses) {
    if (curve.measure != Measure::loss || !has_values(curve)) continue;
    shown.emplace_back(curve.name, &curve);
    const LossSeries* validation = nullptr;
    for (const LossSeries& other : curve.others) {
      const bool is_later = validation == nullptr || other.last_line > validation->last_line;
      if (other.validation && !other.of_class && has_values(other) && is_later) validation = &other;
    }
    if (validation != nullptr) shown.emplace_back(std::string(kValidationPrefix) + curve.name, validation);
  }
  return shown;
}

// Two lines from one print statement have the same words. An "e" may be an exponent's.
bool has_same_words(std::string_view one, std::string_view other) {
  const auto words = std::views::filter([](char c) { return is_letter(c) && c != 'e'; });
  return std::ranges::equal(one | words, other | words);
}

// The number that follows `name`, and is followed by no sign of having been cut short.
std::optional<double> number_named(std::string_view name, std::string_view line) {
  const auto is_glued = [](char c) { return is_letter(c) || is_digit(c) || is_one_of(c, {'_', '/', '.'}); };
  for (auto at = line.find(name); at != std::string_view::npos; at = line.find(name, at + 1)) {
    const auto start = line.find_first_not_of(" \t:='\"", at + name.size());
    if ((at > 0 && is_glued(line[at - 1])) || start == std::string_view::npos || start == at + name.size())
      continue;
    double value = 0;
    const auto [rest, failure] = std::from_chars(line.data() + start, line.data() + line.size(), value);
    if (failure == std::errc{} && std::isfinite(value) &&
        !std::string_view(rest, line.end()).starts_with(".."))
      return value;
  }
  return std::nullopt;
}

std::optional<double> newer_value(const LossSeries& series, const std::vector<std::string_view>& lines) {
  if (!series.last || series.bad_at_end > 0 || series.recent.empty()) return std::nullopt;
  const std::string& model = series.last->quote.text;
  // Unless this reading of the recorded line gives the recorded value, it would misread the others too.
  const auto known = number_named(series.name, model);
  if (!known || std::abs(*known - series.recent.back()) > std::abs(*known) * 1e-4) return std::nullopt;
  for (const auto line : lines | std::views::reverse) {
    if (has_same_words(line, model)) return number_named(series.name, line);
  }
  return std::nullopt;
}

}  // namespace

Headway find_headway(const Job& job) {
  const Timeline& timeline = job.timeline;
  const Millis now = std::max(timeline.latest_time(), timeline.survey ? timeline.survey->time : 0ms);
  Headway headway{
      .phase = timeline.phase_at(job.ending.dead_process != nullptr ? job.stopped_at() : Millis::max())};
  add_steps(job, now, headway);
  for (const auto& [name, series] : shown_losses(timeline)) {
    const double latest =
        series->bad_at_end > 0 ? std::numeric_limits<double>::quiet_NaN() : series->recent.back();
    headway.losses.push_back({name, latest, series->means});
  }
  if (!job.is_watched()) return headway;
  // Of a job that ran before we came, the start is not on record.
  if (!timeline.run.attached_at) headway.duration = now;
  const Sample* sample = job.state == RunState::finished ? nullptr : timeline.sample_at(now);
  if (const MemoryPool* pool = sample != nullptr ? tightest_pool(*sample) : nullptr) {
    headway.memory_limit = pool->limit;
    headway.memory_free = headroom(*sample, *pool);
  }
  return headway;
}

void update_losses(const Timeline& timeline, std::string_view last_lines, Headway& headway) {
  const auto lines = split(last_lines, '\n');
  for (const auto& [name, series] : shown_losses(timeline)) {
    const auto trend = std::ranges::find(headway.losses, name, &LossTrend::name);
    if (trend != headway.losses.end()) trend->latest = newer_value(*series, lines).value_or(trend->latest);
  }
}

}  // namespace jobmedic
