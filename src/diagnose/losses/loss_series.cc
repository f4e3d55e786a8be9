#include "diagnose/losses/loss_series.h"

#include <algorithm>
#include <cstdlib>

#include "diagnose/losses/loss_shapes.h"

namespace jobmedic {
namespace {

using Family = std::vector<const LossSeries*>;  // the series of one name

constexpr Count kNearby = 20;  // lines
constexpr std::ptrdiff_t kHopelessTrials = 3;
constexpr Millis kLongestBadTrial = 5min;

Count readings_of(const LossSeries& series) { return series.count + series.bad; }

bool ends_finite(const LossSeries& series) { return series.count > 0 && series.bad_at_end == 0; }

bool is_row(const LossSeries& series) { return series.of_class || !series.first_step; }

// Rows of one table are printed together and equally often. If another is finite, so is the model.
bool is_row_beside(const LossSeries& series, const LossSeries& other) {
  if (series.of_class && series.count == 0 && !other.of_class) return true;
  const bool as_often = std::abs(readings_of(series) - readings_of(other)) <= 1 || series.of_class;
  const bool together = readings_of(series) == 1 || first_line_of(other) < last_line_of(series);
  return is_row(series) && is_row(other) && as_often && together &&
         (series.of_class || std::abs(last_line_of(series) - last_line_of(other)) <= kNearby);
}

// "Skipping batch 12: loss nan", or a starting value, while the steps' own losses are finite.
bool is_notice_beside(const LossSeries& series, const LossSeries& steps) {
  const bool during = first_line_of(steps) < first_line_of(series) || series.bad < kLastingRun;
  return series.count == 0 && during && steps.count > series.bad &&
         last_line_of(steps) > first_line_of(series) && last_line_of(series) - last_line_of(steps) <= kNearby;
}

bool is_aside(const LossSeries& series, const Family& family) {
  return std::ranges::any_of(family, [&](const LossSeries* other) {
    return other != &series && ends_finite(*other) && other->validation == series.validation &&
           (is_row_beside(series, *other) || is_notice_beside(series, *other));
  });
}

bool went_well(const LossSeries& series) {
  return ends_finite(series) && !has_diverged(series, Patience::finished) &&
         !is_flat(series, Patience::finished);
}

bool has_failed_for_long(const LossSeries& trial, const Family& family) {
  Millis latest{};
  for (const LossSeries* series : family) latest = std::max(latest, series->last_time);
  const auto& began = trial.bad_at_end > 0 ? trial.first_bad : trial.jump;
  return began && trial.last_time == latest && latest - began->time >= kLongestBadTrial;
}

// A search expects some trials to fail. It has failed itself if all do, or if it gets no further.
bool is_one_trial_of_many(const LossSeries& trial, const Family& family, Patience patience) {
  const auto is_trial = [](const LossSeries* series) { return series->trial && !series->validation; };
  const bool any_went_well = std::ranges::any_of(
      family, [&](const LossSeries* other) { return is_trial(other) && went_well(*other); });
  const bool is_over =
      trial.concluded || readings_of(trial) == 1 || std::ranges::any_of(family, [&](const LossSeries* other) {
        return !other->validation && last_line_of(*other) > last_line_of(trial);
      });
  if (patience != Patience::running) return any_went_well && is_over;
  if (!is_over && has_failed_for_long(trial, family)) return false;
  return any_went_well || std::ranges::count_if(family, is_trial) <= kHopelessTrials;
}

}  // namespace

Count first_line_of(const LossSeries& series) {
  if (!series.first_bad) return series.first ? series.first->output_line : 0;
  return std::min(series.first_bad->output_line, series.first.value_or(*series.first_bad).output_line);
}

Count last_line_of(const LossSeries& series) {
  return std::max({series.last_line, series.last ? series.last->output_line : 0,
                   series.first_bad ? series.first_bad->output_line : 0});
}

SortedSeries sort_series(std::span<const LossCurve> curves, Patience patience) {
  SortedSeries sorted;
  for (const auto& curve : curves) {
    Family family;
    for (const auto& other : curve.others) family.push_back(&other);
    family.push_back(&curve);
    std::ranges::stable_sort(family, {}, [](const LossSeries* series) { return first_line_of(*series); });
    for (const LossSeries* series : family) {
      if (series->rate_finder) continue;
      const bool failed_trial = series->trial && !went_well(*series);
      if (series->started_over || (failed_trial && is_one_trial_of_many(*series, family, patience))) {
        sorted.left_behind.push_back(series);
      } else if (went_well(*series) || !is_aside(*series, family)) {
        sorted.judged.push_back(series);
      }
    }
  }
  return sorted;
}

}  // namespace jobmedic
