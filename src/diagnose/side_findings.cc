#include "diagnose/side_findings.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "diagnose/blame.h"
#include "diagnose/gpu_evidence.h"
#include "diagnose/phrases.h"
#include "diagnose/recovery.h"

namespace jobmedic {
namespace {

constexpr std::size_t kMostListed = 4;

void warn_of_deaths(const Timeline& timeline, const Deaths& deaths, const Death* culprit, Verdict& verdict) {
  const bool running = verdict.state == RunState::running;
  for (const auto& death : deaths | std::views::reverse) {
    if (culprit != nullptr && death.end.time >= culprit->onset()) continue;
    // A helper program that raises has said so itself, and whoever ran it may have expected that.
    const Process* parent = timeline.find(death.process.parent);
    const bool script_step_raised = death.manner() == Manner::exception && !is_probe(death) && !running &&
                                    parent != nullptr && parent->seen.role == Role::shell;
    // The job may be about to end on it, and then the verdict says it better.
    const bool too_soon = running && timeline.latest_time() - death.end.time < 3s;
    const bool handled = !running && is_handled_failure(timeline, death);
    if ((!death.is_violent() && !script_step_raised && !handled) || too_soon || death.is_root()) continue;
    Note note = how_it_ended(death);
    if (has_recovered(timeline, death)) {
      note.message = {"warning.survived-death", {{"what", nested(note.message)}}};
    } else if (handled) {
      note.message = {"warning.handled-death", {{"what", nested(note.message)}}};
    }
    verdict.warnings.push_back(std::move(note));
    if (verdict.warnings.size() == kMostListed) break;
  }
  std::ranges::reverse(verdict.warnings);
}

// A checkpoint that could not be saved matters even if training went on.
void warn_of_survived_errors(const Timeline& timeline, Verdict& verdict) {
  std::set<std::string> told{verdict.cause};
  for (const auto& match : timeline.matches) {
    const bool serious = match.role == SignatureRole::cause && match.cause.starts_with("host.") &&
                         match.certainty == Certainty::confirmed;
    if (serious && steps_followed(timeline, match.time) && told.insert(match.cause).second) {
      verdict.warnings.push_back({{"warning.survived-error"}, match.time, match.quote});
    }
  }
}

void warn_of_growth(const Timeline& timeline, Verdict& verdict) {
  const auto& forecast = timeline.forecast;
  if (!forecast) return;
  const double share =
      static_cast<double>(forecast->headroom) / static_cast<double>(std::max<Bytes>(forecast->growth, 1));
  const auto left = std::chrono::duration_cast<Millis>(forecast->period * share);
  const bool levelled_off =
      verdict.cause != cause::kOom && timeline.latest_time() > forecast->time + left * 3 / 2 + 1s;
  if (levelled_off) return;
  verdict.warnings.push_back({{"warning.forecast",
                               {{"rate", rate_phrase(forecast->growth, forecast->period)},
                                {"limit", limit_phrase(forecast->pool, forecast->limit)},
                                {"left", left}}},
                              forecast->time});
}

}  // namespace

void add_consequences(const Timeline& timeline, const Deaths& deaths, const Death& culprit,
                      Verdict& verdict) {
  Count unlisted = 0;
  for (const auto& death : deaths) {
    if (&death == &culprit || death.end.time < culprit.onset() || (!death.has_status() && !death.exception))
      continue;
    if (verdict.consequences.size() < kMostListed - 1 || death.is_root()) {
      verdict.consequences.push_back(how_it_ended(death));
    } else {
      ++unlisted;
    }
  }
  if (unlisted > 0) verdict.consequences.push_back({{"consequence.more", {{"count", unlisted}}}});
  const Process* root = timeline.find(kRootProcess);
  if (root != nullptr && root->end && root->end->exit_code == 0 && !timeline.stall_kill) {
    verdict.evidence.resize(std::min(verdict.evidence.size(), kMostEvidence - 1));
    verdict.evidence.push_back({{"evidence.hidden", {{"who", who(root->seen)}}}, root->end->time});
    if (root->seen.role == Role::shell)
      verdict.fixes.push_back({{"fix.set-e", {{"script", title_of(root->seen)}}}});
  }
}

void add_warnings(const Timeline& timeline, const Deaths& deaths, const Death* culprit, Verdict& verdict) {
  warn_of_deaths(timeline, deaths, culprit, verdict);
  if (verdict.state != RunState::running) warn_of_survived_errors(timeline, verdict);
  warn_of_growth(timeline, verdict);
}

void add_gaps(const Timeline& timeline, const Death* culprit, Verdict& verdict) {
  for (const auto& gap : timeline.gaps) {
    if (bears_on(gap, verdict)) verdict.gaps.push_back(gap_note(gap));
  }
  if (culprit != nullptr && culprit->process.id == 0) {
    verdict.gaps.push_back({{"gap.too-brief"}});
  } else if (culprit != nullptr && timeline.root_end() != nullptr &&
             (culprit->status_inferred || !culprit->has_status())) {
    verdict.gaps.push_back({{"gap.exit-status"}});
  }
  if (verdict.state == RunState::cut_off) verdict.gaps.push_back({{"gap.cut-off"}});
  const auto left = std::ranges::count_if(
      timeline.processes | std::views::values,
      [](const Process& process) { return !process.end && process.seen.role != Role::helper; });
  if (timeline.ended && left > 0 && !timeline.run.attached_at)
    verdict.gaps.push_back({{"gap.left-running", {{"count", Count{left}}}}});
}

}  // namespace jobmedic
