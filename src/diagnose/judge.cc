#include "diagnose/judge.h"

#include <csignal>

#include "diagnose/all_clear.h"
#include "diagnose/blame.h"
#include "diagnose/explanations.h"
#include "diagnose/gpu_evidence.h"
#include "diagnose/losses.h"
#include "diagnose/next_steps.h"
#include "diagnose/phrases.h"
#include "diagnose/recovery.h"
#include "diagnose/side_findings.h"
#include "diagnose/signature_choice.h"
#include "diagnose/stall.h"
#include "diagnose/withdrawal.h"

namespace jobmedic {
namespace {

struct Diagnosis {
  Verdict verdict;
  const Death* culprit = nullptr;
};

// Stands for the job as a whole, where no death is on record.
Death whole_job(const Timeline& timeline, Millis time) {
  const Process* root = timeline.find(kRootProcess);
  if (root == nullptr) return {.end = {.time = time, .last_seen = time}};
  const bool own_end = root->end && !timeline.stall_kill;
  return {.process = root->seen, .end = own_end ? *root->end : ProcessEnded{.time = time, .last_seen = time}};
}

Verdict explain_death(const Timeline& timeline, const Death& death) {
  const Manner manner = death.manner();
  if (timeline.run.attached_at && death.end.time == 0ms && death.end.signal == SIGKILL)
    return explain_earlier_kill(timeline, death);
  if (manner == Manner::out_of_memory) return explain_oom_kill(timeline, death);
  if (manner == Manner::signal) return explain_signal(timeline, death, nullptr);
  if (const SignatureMatch* match = fatal_signature(timeline, death))
    return explain_signature(timeline, death, *match);
  if (auto verdict = death.raised_own_error() ? std::nullopt : explain_reached_limit(timeline, death))
    return *verdict;
  if (manner == Manner::exception && death.exception)
    return explain_exception(timeline, death, *death.exception);
  return manner == Manner::crash ? explain_crash(timeline, death) : explain_exit_code(timeline, death);
}

Diagnosis blame(const Timeline& timeline, const Death& culprit) {
  Verdict verdict = explain_death(timeline, culprit);
  add_whereabouts(timeline, culprit, verdict);
  if (culprit.process.id != 0) verdict.culprit = culprit.process.id;
  if (verdict.identity.empty()) verdict.identity = {title_of(culprit.process)};
  return {std::move(verdict), &culprit};
}

// A program too brief to be seen, or one that had not ended yet, may still have left its traceback.
std::optional<Verdict> explain_last_words(const Timeline& timeline, Millis time, Millis within) {
  const auto exceptions = collect_exceptions(timeline);
  if (exceptions.empty()) return std::nullopt;
  const Exception& last = exceptions.back();
  if (time - last.last->time > within || last.decisive->consequence ||
      steps_followed(timeline, last.last->time))
    return std::nullopt;
  const Death unseen{.end = {.time = last.last->time, .last_seen = last.last->time}, .exception = last};
  Verdict verdict = explain_death(timeline, unseen);
  verdict.certainty = std::min(verdict.certainty, Certainty::likely);
  return verdict;
}

Diagnosis blame_stall_on(const Timeline& timeline, const Deaths& deaths, const Death& death) {
  const auto listed = std::ranges::find_if(deaths, [&](const Death& other) {
    return other.process.id == death.process.id && other.end.time == death.end.time;
  });
  if (listed != deaths.end()) return blame(timeline, *listed);
  Diagnosis diagnosis{blame(timeline, death).verdict};
  diagnosis.verdict.summary = {"summary.thread-died", {{"what", nested(diagnosis.verdict.summary)}}};
  return diagnosis;
}

// A death or a resource error before the stall is its cause, and the waits are then only evidence.
std::optional<Diagnosis> find_earlier_cause(const Timeline& timeline, const Deaths& deaths,
                                            const Stall& stall) {
  const auto& blockage = stall.blockage;
  if (blockage && blockage->death) return blame_stall_on(timeline, deaths, *blockage->death);
  if (const Death* culprit = blockage ? nullptr : blame_standstill(timeline, deaths, stall.time, true))
    return blame(timeline, *culprit);
  const SignatureMatch* match = unrecovered_signature(timeline, stall.since - kReportingLag, stall.time);
  if (match == nullptr || (blockage && is_one_of(blockage->root, {Root::stopped, Root::prompt})))
    return std::nullopt;
  Verdict verdict = explain_signature(timeline, whole_job(timeline, match->time), *match);
  verdict.certainty = Certainty::likely;
  return Diagnosis{std::move(verdict)};
}

// Says why a wait that looks closed was not cut short.
void add_doubt(const Blockage& blockage, Verdict& verdict) {
  if (is_in_doubt(blockage)) verdict.certainty = Certainty::possible;
  if (blockage.hope && (blockage.closed || blockage.hope->doubt >= Doubt::some))
    verdict.evidence.push_back(describe_hope(*blockage.hope));
}

Diagnosis diagnose_stall(const Timeline& timeline, const Deaths& deaths, const Stall& stall) {
  constexpr std::size_t kRoomForWaits = 3;
  const Millis limit = timeline.run.stall_after.value_or(0ms);
  auto earlier = find_earlier_cause(timeline, deaths, stall);
  Diagnosis diagnosis = earlier.value_or(Diagnosis{});
  Verdict& verdict = diagnosis.verdict;
  if (earlier && stall.blockage) {
    verdict.summary = {"summary.stuck-since", {{"what", nested(verdict.summary)}}};
    if (verdict.evidence.size() > kMostEvidence - kRoomForWaits)
      std::erase_if(verdict.evidence, [](const Note& note) { return note.message.id == "evidence.command"; });
    verdict.evidence.resize(std::min(verdict.evidence.size(), kMostEvidence - kRoomForWaits));
    add_waiters(*stall.blockage, kRoomForWaits - 1, verdict);
  } else if (stall.blockage) {
    verdict = explain_blockage(timeline, stall, *stall.blockage);
  } else if (!earlier) {
    verdict = {.cause = cause::kHang,
               .certainty = Certainty::possible,
               .summary = {"summary.stall", {{"limit", limit}}}};
    add_last_progress(timeline, -1ms, stall.since, verdict);
    verdict.fixes = {advice("fix.read-stacks"), advice("fix.if-normal")};
  }
  verdict.evidence.resize(std::min(verdict.evidence.size(), kMostEvidence - 1));
  if (stall.overdue) {
    verdict.evidence.push_back({{"evidence.stall", {{"limit", limit}}}, stall.time});
  } else if (stall.hopeless) {
    verdict.evidence.push_back({{"evidence.hopeless"}, stall.time});
  } else if (stall.blockage) {
    add_doubt(*stall.blockage, verdict);
  }
  if (stall.blockage) add_survey_gaps(timeline, verdict);
  if (timeline.stall_kill)
    verdict.consequences.push_back({{"consequence.stall-kill"}, timeline.stall_kill->time});
  return diagnosis;
}

// Someone who ends a job that hangs wants to know why it hung, unless they could see that for themselves.
std::optional<Diagnosis> diagnose_hang_before(const Timeline& timeline, const Deaths& deaths, Millis time) {
  const auto stall = stall_at(timeline, time);
  if (!stall || !stall->blockage) return std::nullopt;
  const Blockage& blockage = *stall->blockage;
  const bool in_plain_sight = blockage.root == Root::stopped || blockage.lead.waits_for({WaitKind::terminal});
  if (in_plain_sight || (blockage.doubt == Doubt::at_work && !stall->overdue)) return std::nullopt;
  Diagnosis diagnosis = diagnose_stall(timeline, deaths, *stall);
  if (diagnosis.culprit == nullptr && timeline.root_end() != nullptr)
    diagnosis.verdict.consequences.push_back(how_it_ended(whole_job(timeline, time)));
  return diagnosis;
}

// A job that handles the signal exits 0 whether it had hung or not, unless that signal is what it waited for.
std::optional<Diagnosis> diagnose_hang_ended_cleanly(const Timeline& timeline, const Deaths& deaths) {
  const auto told = timeline.survey ? told_to_end(timeline, timeline.survey->time) : std::nullopt;
  const auto stall = told ? stall_at(timeline) : std::nullopt;
  if (!told || !stall || !stall->blockage) return std::nullopt;
  const Blockage& blockage = *stall->blockage;
  const bool for_the_signal =
      blockage.hope && blockage.hope->kind == Hope::Kind::signal && blockage.hope->doubt >= Doubt::much;
  if (for_the_signal || (blockage.doubt >= Doubt::much && !stall->overdue)) return std::nullopt;
  return diagnose_hang_before(timeline, deaths, *told);
}

Diagnosis diagnose_failure(const Timeline& timeline, const Deaths& deaths) {
  const Death* culprit = blame_failure(timeline, deaths);
  const SignalReceived* received = ending_signal(timeline);
  // Under nohup a hang-up usually does nothing, though torchrun catches it and ends all the same.
  const bool own_reason = culprit != nullptr && (culprit->is_violent() || culprit->raised_own_error());
  if (received != nullptr && !(received->ignored && own_reason)) {
    if (auto hang = diagnose_hang_before(timeline, deaths, received->time)) return std::move(*hang);
    if (const Death* earlier = blame_standstill(timeline, deaths, received->time))
      return blame(timeline, *earlier);
    const Death job = whole_job(timeline, received->time);
    Verdict verdict = explain_signal(timeline, job, received);
    add_whereabouts(timeline, job, verdict);
    return {std::move(verdict)};
  }
  if (culprit != nullptr && culprit->manner() == Manner::signal) {
    if (auto hang = diagnose_hang_before(timeline, deaths, culprit->end.time)) return std::move(*hang);
  }
  if (culprit == nullptr) return {explain_exit_code(timeline, whole_job(timeline, timeline.latest_time()))};
  if (culprit->manner() == Manner::exit_code && culprit->process.role == Role::shell) {
    if (auto verdict = explain_last_words(timeline, culprit->end.time, kReportingLag))
      return {std::move(*verdict)};
  }
  return blame(timeline, *culprit);
}

// jobmedic was killed too, so nobody saw the end.
Diagnosis diagnose_cut_off(const Timeline& timeline, const Deaths& deaths) {
  const Millis end = timeline.latest_time();
  if (const Death* culprit = blame_standstill(timeline, deaths, end + kReportingLag))
    return blame(timeline, *culprit);
  if (const SignalReceived* received = ending_signal(timeline)) {
    Verdict verdict = explain_signal(timeline, whole_job(timeline, end), received);
    verdict.certainty = Certainty::likely;
    return {std::move(verdict)};
  }
  const Sample* last = timeline.sample_at(end);
  const Process* largest =
      last != nullptr && !last->processes.empty() ? timeline.find(last->processes.front().id) : nullptr;
  if (largest != nullptr && was_memory_short(timeline, largest->seen.cgroup, last->time + 1ms))
    return {explain_lost_to_memory(timeline)};
  if (auto verdict = explain_last_words(timeline, end, 2 * kReportingLag)) return {std::move(*verdict)};
  Verdict verdict{.cause = cause::kUnknown, .certainty = Certainty::possible, .summary = {"summary.cut-off"}};
  add_last_progress(timeline, -1ms, end, verdict);
  verdict.evidence.push_back({{last != nullptr ? "evidence.cut-off" : "evidence.cut-off-at-start"}, end});
  verdict.fixes.push_back(advice("fix.cut-off"));
  verdict.identity = {"cut off"};
  return {std::move(verdict)};
}

Diagnosis diagnose(const Timeline& timeline, const Deaths& deaths, RunState state) {
  const Millis now = timeline.stall_kill ? timeline.stall_kill->time - 1ms : Millis::max();
  if (const auto stall =
          timeline.root_end() == nullptr || timeline.stall_kill ? stall_at(timeline, now) : std::nullopt)
    return diagnose_stall(timeline, deaths, *stall);
  if (state == RunState::running && timeline.run.attached_at && timeline.survey) {
    const Stall quiet = assess(timeline, *timeline.survey);
    if (quiet.blockage) return {describe_quiet_job(timeline, quiet, *quiet.blockage)};
  }
  if (state == RunState::running) return {{.summary = {"summary.running"}}};
  if (state == RunState::cut_off) return diagnose_cut_off(timeline, deaths);
  if (const ProcessEnded* end = timeline.root_end(); end != nullptr && !end->exit_code && !end->signal)
    return {{.summary = {"attach.ended"}}};
  if (has_failed(timeline) && !ended_itself(timeline)) return diagnose_failure(timeline, deaths);
  if (const Death* culprit = blame_hidden_failure(timeline, deaths)) return blame(timeline, *culprit);
  if (auto hang = diagnose_hang_ended_cleanly(timeline, deaths)) return std::move(*hang);
  return {{.summary = {"summary.healthy"}}};
}

// A loss that has gone wrong is the verdict on a job with no other fault, and on one that raised over its
// NaN.
void weigh_losses(const Timeline& timeline, RunState state, Diagnosis& diagnosis) {
  Verdict& verdict = diagnosis.verdict;
  auto fault =
      find_loss_fault(timeline.losses, state == RunState::running ? Patience::running : Patience::finished);
  if (!fault) {
    if (auto warning = state == RunState::running ? std::nullopt : warn_of_passing_nan(timeline.losses))
      verdict.warnings.push_back(std::move(*warning));
    return;
  }
  const bool raised_over_it =
      fault->verdict.cause == cause::kLossNan &&
      is_one_of<std::string>(verdict.cause, {cause::kException, cause::kUnknown, cause::kLossNan}) &&
      state == RunState::finished;
  if (verdict.is_fault() && !raised_over_it) {
    verdict.warnings.push_back(as_warning(*fault));
    return;
  }
  if (raised_over_it) {
    fault->verdict.certainty = Certainty::likely;
    fault->verdict.consequences.push_back({verdict.summary});
  }
  diagnosis = {std::move(fault->verdict)};
}

// A job that is told to end may take its time or exit 0, and SIGKILL may then end us with it.
void weigh_dismissal(const Timeline& timeline, RunState state, Diagnosis& diagnosis) {
  Verdict& verdict = diagnosis.verdict;
  const auto term = std::ranges::find(timeline.signals, SIGTERM, &SignalReceived::signal);
  const bool in_pod =
      timeline.run.platform == Platform::kubernetes && term != timeline.signals.end() && !term->sender_pid;
  constexpr Millis kLongestGrace = 10min;
  const bool in_grace =
      term != timeline.signals.end() && timeline.latest_time() - term->time <= kLongestGrace;
  const bool killed_after = state == RunState::cut_off && verdict.cause == cause::kUnknown &&
                            timeline.run.platform != Platform::plain;
  const bool told = !verdict.is_fault() && (timeline.dismissal || (in_pod && state == RunState::running));
  if (in_grace && (told || killed_after)) {
    Death job = whole_job(timeline, term->time);
    job.end.exit_code.reset();
    diagnosis = {explain_signal(timeline, job, &*term)};
    verdict.certainty = Certainty::likely;
  }
  if (timeline.dismissal) add_dismissal(*timeline.dismissal, verdict);
}

RunState state_of(const Timeline& timeline) {
  if (timeline.root_end() != nullptr) return RunState::finished;
  if (timeline.run.attached_at) return RunState::running;
  return timeline.abandoned || timeline.ended ? RunState::cut_off : RunState::running;
}

}  // namespace

Verdict judge(const Timeline& timeline) {
  const Deaths deaths = collect_deaths(timeline);
  const RunState state = state_of(timeline);
  Diagnosis diagnosis = diagnose(timeline, deaths, state);
  weigh_dismissal(timeline, state, diagnosis);
  weigh_losses(timeline, state, diagnosis);
  auto [verdict, culprit] = std::move(diagnosis);
  verdict.state = state;
  if (const ProcessEnded* end = timeline.root_end())
    verdict.exit_status = end->signal ? 128 + *end->signal : end->exit_code;
  weigh_gpus(timeline, culprit, verdict);
  if (culprit != nullptr) {
    verdict.onset = culprit->onset();
    verdict.relayed = verdict.cause == cause::kException && !culprit->raised_own_error();
  } else if (!timeline.signals.empty()) {
    const auto told = std::ranges::find_if(timeline.signals, [](const SignalReceived& received) {
      return is_one_of(received.signal, {SIGTERM, SIGINT, SIGHUP});
    });
    verdict.signalled = told != timeline.signals.end();
    if (verdict.signalled) verdict.onset = told->time;
  }
  if (culprit != nullptr) add_consequences(timeline, deaths, *culprit, verdict);
  add_warnings(timeline, deaths, culprit, verdict);
  add_gaps(timeline, culprit, verdict);
  add_next_steps(timeline, verdict);
  qualify_all_clear(timeline, verdict);
  verdict.evidence.resize(std::min(verdict.evidence.size(), kMostEvidence));
  return verdict;
}

}  // namespace jobmedic
