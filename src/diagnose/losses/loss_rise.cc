#include "diagnose/losses/loss_rise.h"

#include <algorithm>
#include <numeric>

#include "diagnose/losses/loss_shapes.h"

namespace jobmedic {
namespace {

// Times the level before. A jump of 1.5 times measures less, since the loss goes on falling around it.
constexpr double kRisen = 1.38;
constexpr double kStillUp = 1.25;

// Near zero, a few hard batches double a loss.
constexpr double kLeastRiseOfSmallLoss = 0.02;
constexpr double kLeastRiseOfLoss = 0.1;
constexpr double kShareOfFirstValue = 0.05;

constexpr Count kValuesBeyondNoise = 50;

// There the target moves, and the loss with it.
bool has_moving_target(const LossSeries& series) {
  const std::string name = spaced_words(series.name);
  const std::string line = series.last ? spaced_words(series.last->quote.text) : "";
  const auto has = [](std::string_view text, std::initializer_list<std::string_view> parts) {
    return std::ranges::any_of(parts, [&](std::string_view part) { return contains(text, part); });
  };
  return series.beside_reward || has(line, {"episod", "epsilon", "return", " q value", " buffer"}) ||
         has(name, {"gan ", " adv", " d ", " g ", "dloss", "lossd ", "lossg ", " disc", " gen ", "generator",
                    "critic", "actor", "policy", " value ", " td ", " q "});
}

Count values_wanted(const LossSeries& series, const LossRise& rise, Patience patience) {
  const Count earlier = series.count - rise.values;
  const Count wanted = patience == Patience::running ? std::clamp<Count>(earlier / 4, 40, 500)
                                                     : std::clamp<Count>(earlier / 20, 10, 100);
  // After each warm restart it has taken that long to come down.
  return std::max(wanted, 2 * series.longest_rise);
}

// The values just before a jump may have been a dip in a loss that wanders.
double level_long_before(const LossSeries& series, const LossRise& rise) {
  const Count blocks = std::clamp<Count>((series.count - rise.values) / std::max<Count>(series.stride, 1), 0,
                                         std::ssize(series.means));
  const auto latest = std::span(series.means)
                          .first(static_cast<std::size_t>(blocks))
                          .last(static_cast<std::size_t>(blocks / 4));
  return latest.empty()
             ? rise.before
             : std::accumulate(latest.begin(), latest.end(), 0.0) / static_cast<double>(latest.size());
}

bool is_coming_down(const LossRise& rise) {
  const double fall = std::max(rise.midway - rise.level, (rise.after - rise.level) / 4);
  return fall > rise.spread / 2 && rise.level - 2 * fall < kStillUp * rise.before;
}

bool has_risen(const LossSeries& series, Patience patience) {
  if (!series.rise || series.trial || series.bad_at_end > 0 || series.means.empty()) return false;
  const LossRise& rise = *series.rise;
  const double height = rise.level - rise.before;
  const double least =
      std::clamp(series.means.front() * kShareOfFirstValue, kLeastRiseOfSmallLoss, kLeastRiseOfLoss);
  const double noise = rise.spread * (rise.values >= kValuesBeyondNoise ? 2 : 3.5);
  return rise.values >= values_wanted(series, rise, patience) && height >= std::max(least, noise) &&
         std::max(rise.after, rise.level) >= kRisen * rise.before &&
         std::min(rise.after, rise.level) >= kStillUp * rise.before &&
         rise.level >= kStillUp * level_long_before(series, rise) && !is_coming_down(rise);
}

}  // namespace

std::optional<LossFault> find_rise(std::span<const LossSeries* const> losses, Patience patience) {
  std::vector<const LossSeries*> training;
  for (const LossSeries* series : losses) {
    if (has_moving_target(*series)) return std::nullopt;
    if (!is_validation(*series) && series->highest > series->lowest) training.push_back(series);
  }
  // One term rises whenever its weight is turned up, or another is traded for it.
  const bool all_rose =
      std::ranges::all_of(training, [&](const LossSeries* series) { return has_risen(*series, patience); });
  for (const LossSeries* series : training) {
    if (series->rise && (all_rose || (is_total(*series) && has_risen(*series, patience))))
      return LossFault{LossFault::Kind::risen, series, &series->rise->mark};
  }
  return std::nullopt;
}

}  // namespace jobmedic
