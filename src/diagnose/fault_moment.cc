#include "diagnose/fault_moment.h"

namespace jobmedic {
namespace {

std::optional<Millis> loss_moment(const Timeline& timeline, const Verdict& verdict) {
  std::optional<Millis> earliest;
  const auto consider = [&](const LossSeries& series) {
    const auto& mark = verdict.cause == cause::kLossNan ? series.first_bad : series.jump;
    const bool cited = mark && std::ranges::any_of(verdict.evidence, [&](const Note& note) {
                         return note.quote && note.quote->line == mark->quote.line;
                       });
    if (cited) earliest = std::min(earliest.value_or(mark->time), mark->time);
  };
  for (const auto& curve : timeline.losses) {
    consider(curve);
    std::ranges::for_each(curve.others, consider);
  }
  return earliest;
}

}  // namespace

std::optional<Stall> final_stall(const Timeline& timeline, const Verdict& verdict) {
  if (!verdict.is_fault()) return std::nullopt;
  return stall_at(timeline, timeline.stall_kill ? timeline.stall_kill->time - 1ms : Millis::max());
}

std::optional<Millis> fault_moment(const Timeline& timeline, const Verdict& verdict) {
  if (!verdict.is_fault() || verdict.cause == cause::kLossFlat) return std::nullopt;
  if (verdict.cause == cause::kLossNan || verdict.cause == cause::kLossDiverged)
    return loss_moment(timeline, verdict);
  // The signal that ends a hang is not the fault.
  if (verdict.onset && !verdict.signalled) return verdict.onset;
  if (const auto stall = final_stall(timeline, verdict)) return stall->since;
  if (verdict.onset) return verdict.onset;
  std::optional<Millis> latest;
  for (const auto& note : verdict.evidence) latest = std::max(latest, note.time);
  return latest;
}

}  // namespace jobmedic
