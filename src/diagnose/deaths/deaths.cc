// Deaths: the one that stopped the job, and those that it outlived.

#include "diagnose/deaths/examine.h"
#include "diagnose/detectors.h"
#include "diagnose/job/blame.h"
#include "diagnose/job/recovery.h"

namespace jobmedic {
namespace {

constexpr Millis kTimeToEndOnIt = 3s;

}  // namespace

void detect_fatal_death(const Job& job, Findings& found) {
  const Ending& ending = job.ending;
  if (!ending.death && !ending.failed) return;
  const Death death = ending.death.value_or(whole_job(job.timeline, job.timeline.latest_time()));
  Finding finding = examine_death(job, death);
  finding.is_ending = ending.death.has_value();
  if (ending.death && death.process.id != 0) finding.culprit = death.process.id;
  if (ending.failed && finding.as<Exited>() != nullptr) finding.standing = Standing::exited;
  if (ending.stall && is_in_doubt(*ending.stall)) finding.certainty = Certainty::possible;
  found.push_back(std::move(finding));
}

// A program too brief to be seen, or one that had not ended yet, may still have left its traceback.
void detect_last_words(const Job& job, Findings& found) {
  const Timeline& timeline = job.timeline;
  const auto& death = job.ending.death;
  const bool shell_failed = job.ending.failed && death && death->manner() == Manner::exit_code &&
                            death->process.role == Role::shell;
  if (!shell_failed && job.state != RunState::cut_off) return;
  const auto exceptions = collect_exceptions(timeline);
  if (exceptions.empty()) return;
  const Exception& last = exceptions.back();
  const Millis earliest =
      shell_failed ? death->end.time - kReportingLag : timeline.latest_time() - 2 * kReportingLag;
  if (last.last->time < earliest || last.decisive->consequence || steps_followed(timeline, last.last->time))
    return;
  found.push_back(examine_last_words(job, last));
  found.back().standing = Standing::inferred;
}

void detect_earlier_deaths(const Job& job, Findings& found) {
  const Timeline& timeline = job.timeline;
  const bool running = job.state == RunState::running;
  const Death* fatal = job.ending.dead_process;
  for (const auto& death : job.deaths) {
    if (fatal != nullptr && death.end.time >= fatal->onset()) continue;
    // A helper program that raises has said so itself, and whoever ran it may have expected that.
    const Process* parent = timeline.find(death.process.parent);
    const bool script_step_raised = death.manner() == Manner::exception && !is_probe(death) && !running &&
                                    parent != nullptr && parent->seen.role == Role::shell;
    // The job may be about to end on it, and then the verdict says it better.
    const bool too_soon = running && timeline.latest_time() - death.end.time < kTimeToEndOnIt;
    const bool handled = !running && is_handled_failure(timeline, death);
    if ((!death.is_violent() && !script_step_raised && !handled) || too_soon || death.is_root()) continue;
    found.push_back({.job = &job,
                     .facts = EarlierDeath{has_recovered(timeline, death), handled},
                     .time = death.end.time,
                     .death = death});
  }
}

}  // namespace jobmedic
