#include "diagnose/losses.h"

#include <algorithm>

#include "diagnose/loss_series.h"
#include "diagnose/loss_shapes.h"
#include "diagnose/phrases.h"

namespace jobmedic {
namespace {

using Curves = std::vector<const LossSeries*>;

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

Argument when(const LossMark& mark) {
  return mark.step.empty() ? nested({"loss.at-line", {{"line", mark.quote.line}}})
                           : nested({"loss.at-step", {{"step", mark.step}}});
}

Message about(const char* id, const LossSeries& curve, const LossMark& mark) {
  return {id, {{"name", curve.name}, {"value", mark.value}, {"when", when(mark)}, {"count", curve.bad}}};
}

LossFault fault(const char* cause, Certainty certainty, const char* summary, const LossSeries& curve,
                const LossMark& mark) {
  return {{.cause = cause,
           .certainty = certainty,
           .summary = about(summary, curve, mark),
           .evidence = {quoted_line(mark.quote, mark.time)},
           .identity = {curve.name}},
          mark.output_line};
}

void cite(const char* id, const LossSeries& curve, const std::optional<LossMark>& mark, Verdict& verdict) {
  if (mark) verdict.evidence.push_back({about(id, curve, *mark), mark->time, mark->quote});
}

void add_nan_fixes(const Curves& curves, bool grew, Verdict& verdict) {
  const bool half_precision = std::ranges::count(curves, Measure::loss_scale, &LossSeries::measure) > 0;
  verdict.fixes = {advice(grew ? "fix.lower-rate" : "fix.nan-batch"), advice("fix.find-nan")};
  verdict.fixes.insert(half_precision ? verdict.fixes.begin() : verdict.fixes.end(),
                       advice("fix.wider-floats"));
}

// Names that one line prints together; a later run in the same log may use others.
bool is_current(const LossSeries& curve, const Curves& losses) {
  constexpr Count kLongAgo = 2000;
  const auto last_line = [](const LossSeries* any) { return any->last ? any->last->output_line : 0; };
  const Count own = std::max(last_line(&curve), curve.first_bad ? curve.first_bad->output_line : 0);
  return is_validation(curve) || curve.bad_at_end >= 3 ||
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
    return is_fine_total(*total, 3) && !earlier_phase;
  });
}

// Validation comes round seldom, a bar shows NaN for it until it has, and its split may be empty.
bool was_never_measured(const LossSeries& curve, const Curves& losses, Patience patience) {
  constexpr Count kValuesOfWholeRun = 10;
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

std::optional<LossFault> find_nan(const Curves& curves, const Curves& losses, Patience patience) {
  for (const LossSeries* curve : losses) {
    if (!curve->first_bad || !has_gone_nan(*curve, patience) || is_left_out(*curve, losses) ||
        was_never_measured(*curve, losses, patience) || !is_current(*curve, losses))
      continue;
    const bool lasts = curve->bad_at_end > 0 || curve->bad == curve->longest_bad;
    const bool from_start = curve->count == 0;
    const char* summary = from_start ? "loss.nan-throughout" : "loss.nan";
    LossFault found =
        fault(cause::kLossNan, lasts && !is_validation(*curve) ? Certainty::confirmed : Certainty::likely,
              lasts ? summary : "loss.nan-recurs", *curve, *curve->first_bad);
    if (curve->bad == curve->bad_at_end) cite("loss.before", *curve, curve->last, found.verdict);
    const bool grew = curve->jump.has_value();
    cite("loss.jumped", *curve, curve->jump, found.verdict);
    if (curve->bad > 1)
      found.verdict.evidence.push_back({about("loss.nan-count", *curve, *curve->first_bad)});
    add_nan_fixes(curves, grew, found.verdict);
    return found;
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
  if (beside == Beside::finite && from_start) return 25;
  const Count needed = beside == Beside::finite ? 5 : 1;
  return patience == Patience::excerpt ? needed : 3 * needed;
}

std::optional<LossFault> find_bad_gradients(const Curves& curves, const Curves& losses, Patience patience) {
  for (const LossSeries* norm : of_measure(curves, Measure::gradient_norm)) {
    if (!norm->first_bad) continue;
    const Beside beside = loss_beside(*norm, *norm->first_bad, losses);
    const bool loss_is_gone = beside != Beside::finite;
    const Count wanted = bad_gradients_wanted(*norm, beside, patience);
    const bool lasts = patience == Patience::running && norm->good_wanted > 0;
    if ((lasts ? norm->longest_bad : norm->bad_at_end) < wanted) continue;
    LossFault found =
        fault(cause::kLossNan, Certainty::likely, "loss.nan-gradients", *norm, *norm->first_bad);
    if (loss_is_gone) found.verdict.evidence.push_back({{"loss.hidden"}});
    add_nan_fixes(curves, false, found.verdict);
    return found;
  }
  for (const LossSeries* scale : of_measure(curves, Measure::loss_scale)) {
    if (!has_collapsed(*scale) || !scale->last || !scale->first_bad) continue;
    LossFault found = fault(cause::kLossNan, Certainty::likely, "loss.scale-collapsed", *scale, *scale->last);
    if (scale->bad > 1) cite("loss.scale-fell", *scale, scale->first_bad, found.verdict);
    add_nan_fixes(curves, false, found.verdict);
    return found;
  }
  return std::nullopt;
}

std::optional<LossFault> find_divergence(const Curves& losses, Patience patience) {
  for (const LossSeries* curve : losses) {
    if (!curve->last || is_validation(*curve) || !has_diverged(*curve, patience)) continue;
    LossFault found = fault(cause::kLossDiverged, Certainty::likely, "loss.diverged", *curve, *curve->last);
    cite("loss.began", *curve, curve->first, found.verdict);
    if (curve->jump && curve->jump->output_line != curve->last->output_line)
      cite("loss.jumped", *curve, curve->jump, found.verdict);
    found.verdict.fixes = {advice("fix.lower-rate"), advice("fix.label-map")};
    return found;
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
    LossFault found = fault(cause::kLossFlat, Certainty::likely, "loss.flat", *curve, *curve->last);
    Verdict& verdict = found.verdict;
    verdict.evidence.push_back(
        {{curve->unchanged > 2 ? "loss.unchanged" : "loss.barely-moved",
          {{"name", curve->name}, {"count", curve->unchanged > 2 ? curve->unchanged : curve->count}}}});
    cite("loss.began", *curve, curve->first, verdict);
    const auto classes = chance_classes(*curve);
    if (classes) verdict.evidence.push_back({{"loss.chance", {{"classes", *classes}}}});
    if (falling != losses.end())
      verdict.evidence.push_back({{"loss.other-falls", {{"name", (*falling)->name}}}});
    const bool empty_labels =
        falling != losses.end() || curve->recent.back() == 0 || curve->recent.back() == 1;
    verdict.fixes = {advice(empty_labels ? "fix.empty-labels" : "fix.weights-move"),
                     advice("fix.overfit-batch")};
    return found;
  }
  return std::nullopt;
}

std::optional<LossFault> find_not_finite(const Curves& curves, Patience patience) {
  const Curves losses = of_measure(curves, Measure::loss);
  auto found = find_nan(curves, losses, patience);
  return found ? found : find_bad_gradients(curves, losses, patience);
}

}  // namespace

std::optional<LossFault> find_loss_fault(std::span<const LossCurve> curves, Patience patience) {
  const Curves judged = sort_series(curves, patience).judged;
  const Curves losses = of_measure(judged, Measure::loss);
  auto found = find_not_finite(judged, patience);
  if (!found) found = find_divergence(losses, patience);
  return found ? found : find_flat(losses, patience);
}

Note as_warning(const LossFault& fault) {
  const Note& line = fault.verdict.evidence.front();
  return {fault.verdict.summary, line.time, line.quote};
}

std::optional<Note> warn_of_passing_nan(std::span<const LossCurve> curves) {
  const SortedSeries series = sort_series(curves, Patience::finished);
  if (const auto fault = find_not_finite(series.left_behind, Patience::finished)) {
    Note note = as_warning(*fault);
    note.message = {"loss.left-behind", {{"what", nested(note.message)}}};
    return note;
  }
  for (const LossSeries* curve : of_measure(series.judged, Measure::loss)) {
    if (curve->first_bad && curve->good_at_end > 0 && curve->first &&
        curve->first->output_line < curve->first_bad->output_line)
      return Note{about("loss.nan-passed", *curve, *curve->first_bad), curve->first_bad->time,
                  curve->first_bad->quote};
  }
  return std::nullopt;
}

}  // namespace jobmedic
