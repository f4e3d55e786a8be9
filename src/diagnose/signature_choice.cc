#include "diagnose/signature_choice.h"

#include "diagnose/recovery.h"

namespace jobmedic {
namespace {

constexpr Count kLongestMessage = 12;  // lines after the one that names the exception
constexpr Millis kLongestDying = 30s;

// A missing optional module is reported by many healthy jobs, so it counts only as the exception itself.
bool stands_alone(const SignatureMatch& match) {
  return match.cause.starts_with("host.") || match.cause.starts_with("gpu.");
}

const SignatureMatch* signature_within(const Timeline& timeline, const Exception& exception) {
  const SignatureMatch* best = nullptr;
  for (const auto& match : timeline.matches) {
    const bool inside = match.output_line >= exception.first->last_line &&
                        match.output_line <= exception.last->last_line + kLongestMessage &&
                        match.time <= exception.last->time + kReportingLag;
    const bool decisive = match.output_line == exception.decisive->last_line;
    if (match.role != SignatureRole::cause || !inside || match.rank != exception.last->rank ||
        (!decisive && !stands_alone(match)))
      continue;
    if (best == nullptr || match.certainty > best->certainty) best = &match;
  }
  return best;
}

}  // namespace

const SignatureMatch* fatal_signature(const Timeline& timeline, const Death& death) {
  if (death.exception && death.manner() == Manner::exception) {
    const SignatureMatch* inside = signature_within(timeline, *death.exception);
    if (inside != nullptr || !death.exception->decisive->consequence) return inside;
  }
  const Millis from = std::max(death.end.time - kLongestDying,
                               death.process.id != 0 ? death.process.time - kSameMoment : 0ms);
  const Millis to =
      std::max(death.end.time, death.notice != nullptr ? death.notice->time : 0ms) + kReportingLag;
  const SignatureMatch* match = unrecovered_signature(timeline, from, to);
  const bool only_a_missing_library = match == nullptr && death.end.exit_code == 127;
  if (!only_a_missing_library) return match;
  for (const auto& other : timeline.matches) {
    if (other.role == SignatureRole::cause && other.time >= from && other.time <= to) match = &other;
  }
  return match;
}

const SignatureMatch* unrecovered_signature(const Timeline& timeline, Millis from, Millis to) {
  const SignatureMatch* best = nullptr;
  for (const auto& match : timeline.matches) {
    if (match.role != SignatureRole::cause || !stands_alone(match) || match.time < from || match.time > to)
      continue;
    const bool better = best == nullptr || (match.cause == best->cause && match.certainty > best->certainty);
    if (better && !steps_followed(timeline, match.time)) best = &match;
  }
  return best;
}

}  // namespace jobmedic
