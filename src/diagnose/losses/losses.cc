#include <algorithm>

#include "diagnose/detectors.h"
#include "diagnose/losses/loss_rise.h"
#include "diagnose/losses/loss_series.h"
#include "diagnose/losses/loss_shapes.h"

namespace jobmedic {
namespace {

using Curves = std::vector<const LossSeries*>;
using FaultKind = LossFault::Kind;

constexpr Count kLongAgo = 2000;  // lines
constexpr Count kValuesOfWholeRun = 10;
constexpr Count kFewValues = 3;

// Gradient norms in a row that are not finite. A run must show so many times more than an excerpt.
constexpr Count kBadNormsFromStart = 25;
constexpr Count kBadNormsBesideFiniteLoss = 5;
constexpr Count kMoreInARun = 3;

// Training before validation, and the total before its terms.
Curves of_measure(const Curves& curves, Measure measure) {
  Curves found;
  for (const LossSeries* curve : curves) {
    if (curve->measure == measure) found.push_back(curve);
  }
  std::ranges::stable_sort(
      found, {}, [](const LossSeries* curve) { return std::pair(is_validation(*curve), !is_total(*curve)); });
  return found;
}

// Names that one line prints together; a later run in the same log may use others.
bool is_current(const LossSeries& curve, const Curves& losses) {
  const auto last_line = [](const LossSeries* any) { return any->last ? any->last->output_line : 0; };
  const Count own = std::max(last_line(&curve), curve.first_bad ? curve.first_bad->output_line : 0);
  return is_validation(curve) || curve.bad_at_end >= kFewValues ||
         last_line(std::ranges::max(losses, {}, last_line)) - own < kLongAgo;
}

bool is_fine_total(const LossSeries& curve, Count values) {
  return is_total(curve) && !is_validation(curve) && curve.bad == 0 && curve.count >= values;
}

// A term with nothing to measure is printed as NaN and left out of the sum. A total of an earlier phase
// does not speak for it.
bool is_left_out(const LossSeries& term, const Curves& losses) {
  if (is_total(term) || is_validation(term)) return false;
  return std::ranges::any_of(losses, [&](const LossSeries* total) {
    const bool earlier_phase =
        last_line_of(*total) < first_line_of(term) && term.count + term.bad >= kLastingSpell;
    return is_fine_total(*total, kFewValues) && !earlier_phase;
  });
}

// Validation comes round seldom, a bar shows NaN for it until it has, and its split may be empty.
bool was_never_measured(const LossSeries& curve, const Curves& losses, Patience patience) {
  if (curve.count > 0) return false;
  if (!is_validation(curve)) {
    // Printed once, with no step: a setting.
    return !is_total(curve) && curve.bad == 1 && !curve.first_step && curve.first_bad &&
           !contains(lower_case(curve.first_bad->value), "nan");
  }
  return patience != Patience::excerpt || std::ranges::any_of(losses, [](const LossSeries* total) {
           return is_fine_total(*total, kValuesOfWholeRun);
         });
}

std::optional<LossFault> find_nan(const Curves& losses, Patience patience) {
  for (const LossSeries* curve : losses) {
    if (!curve->first_bad || !has_gone_nan(*curve, patience) || is_left_out(*curve, losses) ||
        was_never_measured(*curve, losses, patience) || !is_current(*curve, losses))
      continue;
    const bool lasts = curve->bad_at_end > 0 || curve->bad == curve->longest_bad;
    return LossFault{lasts ? FaultKind::nan : FaultKind::recurring_nan, curve, &*curve->first_bad};
  }
  return std::nullopt;
}

enum class Beside : std::uint8_t { missing, zero, finite };

// Trainers print a loss that is NaN as 0, or leave it out. Only the loss of the same steps tells: not an
// evaluation's, nor a mean over the run.
Beside loss_beside(const LossSeries& norm, const LossMark& first_bad, const Curves& losses) {
  Beside found = Beside::missing;
  for (const LossSeries* loss : losses) {
    if (!loss->last || loss->recent.empty() || is_validation(*loss)) continue;
    // Older records do not say where the gradients end.
    const Count line = std::max(norm.last_line, first_bad.output_line);
    if (last_line_of(*loss) < line || (norm.last_line > 0 && first_line_of(*loss) > line)) continue;
    found = std::max(found, loss->recent.back() == 0 ? Beside::zero : Beside::finite);
  }
  return found;
}

Count bad_gradients_wanted(const LossSeries& norm, Beside beside, Patience patience) {
  if (beside == Beside::zero && patience != Patience::running) return 1;
  // With a loss scaler, the first steps overflow by design.
  const bool from_start = norm.count == norm.good_since_first_bad && norm.first_step.value_or(0) <= 1;
  if (beside == Beside::finite && from_start) return kBadNormsFromStart;
  const Count needed = beside == Beside::finite ? kBadNormsBesideFiniteLoss : 1;
  return patience == Patience::excerpt ? needed : kMoreInARun * needed;
}

std::optional<LossFault> find_bad_gradients(const Curves& curves, const Curves& losses, Patience patience) {
  for (const LossSeries* norm : of_measure(curves, Measure::gradient_norm)) {
    if (!norm->first_bad) continue;
    const Beside beside = loss_beside(*norm, *norm->first_bad, losses);
    const Count wanted = bad_gradients_wanted(*norm, beside, patience);
    const bool lasts = patience == Patience::running && norm->good_wanted > 0;
    if ((lasts ? norm->longest_bad : norm->bad_at_end) < wanted) continue;
    return LossFault{.kind = FaultKind::nan_gradients,
                     .series = norm,
                     .mark = &*norm->first_bad,
                     .loss_is_hidden = beside != Beside::finite};
  }
  for (const LossSeries* scale : of_measure(curves, Measure::loss_scale)) {
    if (has_collapsed(*scale) && scale->last && scale->first_bad)
      return LossFault{FaultKind::collapsed_scale, scale, &*scale->last};
  }
  return std::nullopt;
}

std::optional<LossFault> find_divergence(const Curves& losses, Patience patience) {
  for (const LossSeries* curve : losses) {
    if (curve->last && !is_validation(*curve) && has_diverged(*curve, patience))
      return LossFault{FaultKind::diverged, curve, &*curve->last};
  }
  return std::nullopt;
}

std::optional<LossFault> find_flat(const Curves& losses, Patience patience) {
  for (const LossSeries* curve : losses) {
    if (!curve->last || !is_flat(*curve, patience)) continue;
    const auto falling = std::ranges::find_if(losses, [&](const LossSeries* other) {
      return other != curve && !is_validation(*other) && is_falling(*other);
    });
    if (curve->recent.back() == 0 && falling != losses.end()) continue;
    return LossFault{.kind = FaultKind::flat,
                     .series = curve,
                     .mark = &*curve->last,
                     .falling = falling != losses.end() ? *falling : nullptr,
                     .chance_classes = chance_classes(*curve)};
  }
  return std::nullopt;
}

std::optional<LossFault> find_not_finite(const Curves& curves, Patience patience) {
  const Curves losses = of_measure(curves, Measure::loss);
  auto found = find_nan(losses, patience);
  if (!found) found = find_bad_gradients(curves, losses, patience);
  if (found) found->half_precision = !of_measure(curves, Measure::loss_scale).empty();
  return found;
}

// Code that meets a NaN fails in all sorts of ways.
bool nan_came_first(const Finding& nan, const Finding& other) {
  if (nan.job != other.job) return false;
  if (!nan.job->is_watched())
    return other.standing == Standing::raised && nan.output_line < other.output_line;
  return nan.job->state == RunState::finished &&
         is_one_of<std::string_view>(other.cause, {cause::kException, cause::kUnknown, cause::kLossNan});
}

Finding loss_finding(const Job& job, const LossFault& fault) {
  Finding finding{.job = &job,
                  .standing = Standing::loss,
                  .cause = cause::kLossNan,
                  .certainty = Certainty::likely,
                  .facts = fault,
                  .told = Told::beside_other_causes,  // several files may hold the same values
                  .output_line = fault.mark->output_line,
                  .rank = job.rank()};
  const LossSeries& series = *fault.series;
  if (fault.kind == FaultKind::flat) {
    finding.cause = cause::kLossFlat;
  } else if (fault.kind == FaultKind::diverged) {
    finding.cause = cause::kLossDiverged;
    if (series.jump) finding.time = series.jump->time;
  } else {
    if (fault.kind == FaultKind::nan && !is_validation(series)) finding.certainty = Certainty::confirmed;
    finding.time = series.first_bad.value_or(*fault.mark).time;
    finding.lies_behind = nan_came_first;
  }
  return finding;
}

bool is_rise(const Finding& finding) {
  const auto* fault = finding.as<LossFault>();
  return fault != nullptr && fault->kind == FaultKind::risen;
}

std::optional<PassingNan> find_passing_nan(std::span<const LossCurve> curves) {
  const SortedSeries series = sort_series(curves, Patience::finished);
  if (const auto fault = find_not_finite(series.left_behind, Patience::finished))
    return PassingNan{*fault, true};
  for (const LossSeries* curve : of_measure(series.judged, Measure::loss)) {
    if (curve->first_bad && curve->good_at_end > 0 && curve->first &&
        curve->first->output_line < curve->first_bad->output_line)
      return PassingNan{{FaultKind::nan, curve, &*curve->first_bad}};
  }
  return std::nullopt;
}

}  // namespace

// NaN, a collapsing loss scale, divergence or a flat loss, in that order. A lasting jump is a warning.
void detect_loss_fault(const Job& job, Findings& found) {
  Patience patience = job.state == RunState::running ? Patience::running : Patience::finished;
  if (!job.is_watched()) patience = Patience::excerpt;
  const Curves judged = sort_series(job.timeline.losses, patience).judged;
  const Curves losses = of_measure(judged, Measure::loss);
  auto fault = find_not_finite(judged, patience);
  if (!fault) fault = find_divergence(losses, patience);
  if (!fault) fault = find_flat(losses, patience);
  if (fault) {
    found.push_back(loss_finding(job, *fault));
  } else if (const auto rise = find_rise(losses, patience); rise && std::ranges::none_of(found, is_rise)) {
    found.push_back(
        {.job = &job, .cause = cause::kLossDiverged, .facts = *rise, .told = Told::beside_other_causes});
  }
}

void detect_passing_nan(const Job& job, Findings& found) {
  if (const auto passed =
          job.state == RunState::running ? std::nullopt : find_passing_nan(job.timeline.losses))
    found.push_back(
        {.job = &job, .cause = cause::kLossNan, .facts = *passed, .told = Told::beside_other_causes});
}

}  // namespace jobmedic
