// The root of a stall.

#include "catalogue/known_frames.h"
#include "diagnose/advice/accounts.h"
#include "diagnose/advice/leaks.h"
#include "diagnose/advice/particulars.h"
#include "diagnose/advice/phrases.h"
#include "diagnose/advice/ranks.h"
#include "diagnose/advice/thread_phrases.h"
#include "diagnose/advice/variables.h"
#include "diagnose/job/recovery.h"
#include "diagnose/stalls/flood.h"

namespace jobmedic {
namespace {

constexpr std::size_t kMostWaiters = 4;
constexpr std::size_t kRoomForWaits = 3;  // beside an earlier cause

struct StallWords {
  const char* summary;
  Words fixes;
};

StallWords word_prompt(const Actor& reader) {
  if (reader.is_in_debugger()) return {"hang.debugger", {"fix.remove-breakpoint"}};
  return {"hang.prompt", {"fix.answer-prompt"}};
}

StallWords word_input_output(const Actor& waiter) {
  const char* fix = "fix.other-end";
  if (waiter.waits_for({WaitKind::socket, WaitKind::connect})) fix = "fix.network";
  if (waiter.waits_for({WaitKind::file})) fix = "fix.file-system";
  if (waiter.waits_for({WaitKind::output})) fix = "fix.read-our-output";
  return {"hang.waiting", {fix}};
}

StallWords word_flood(const Flood& flood) {
  if (!is_respawning(flood)) return {"hang.flood", {"fix.swallowed-error"}};
  const bool is_unguarded = innermost_meaning(flood.example.frames, FrameMeaning::unguarded_main) != nullptr;
  return {"hang.respawning", {is_unguarded ? "fix.guard-main-at" : "fix.worker-start"}};
}

StallWords word_full_pipe(const Actor& writer) {
  if (!writer.wait().stream) return {"hang.full-pipe", {"fix.drain-first"}};
  return {"hang.full-stream",
          {writer.wait().stream == Stream::error ? "fix.drain-errors" : "fix.drain-first"}};
}

StallWords word_polled_lock(const CallSample& calls) {
  if (calls.locker) return {"hang.polled-held-lock", {"fix.end-locker"}};
  return {calls.path.empty() ? "hang.some-polled-lock" : "hang.polled-lock", {"fix.stale-lock"}};
}

StallWords word_blockage(const Timeline& timeline, const Blockage& blockage, const Actor& first) {
  const bool knows_sample = first_local(first.thread->locals, ValueKind::path) != nullptr;
  const bool knows_pool = innermost_meaning(first.stack(), FrameMeaning::thread_pool) != nullptr;
  switch (blockage.root) {
    case Root::stopped:
      return {first.view->stopped_itself ? "hang.stopped-itself" : "hang.stopped", {"fix.resume"}};
    case Root::flood:
      return word_flood(timeline.survey && timeline.survey->flood ? *timeline.survey->flood : Flood{});
    case Root::dead_task: return {"hang.dead-task", {"fix.task-error", "fix.watch-task"}};
    case Root::own_lock: return {"hang.own-lock", {"fix.own-lock"}};
    case Root::lost_pool:
      return {knows_pool ? "hang.lost-pool" : "hang.lost-thread",
              {"fix.spawn-past-pool", "fix.no-thread-pools"}};
    case Root::rendezvous:
      return {"hang.rendezvous",
              {first.thread->meeting.value_or(Meeting{}).place.starts_with("file:") ? "fix.same-store"
                                                                                    : "fix.same-address"}};
    case Root::backtracking: return {"hang.backtracking", {"fix.linear-pattern"}};
    case Root::inherited_lock: return {"hang.inherited-lock", {"fix.spawn", "fix.or-no-workers"}};
    case Root::forked_lock: return {"hang.forked-lock", {"fix.release-lock", "fix.if-held-at-start"}};
    case Root::abandoned_lock:
      return first.wait().shared ? StallWords{"hang.dead-owner", {"fix.robust-mutex"}}
                                 : StallWords{"hang.abandoned-lock", {"fix.release-lock"}};
    case Root::lock_cycle: return {"hang.lock-cycle", {"fix.lock-order"}};
    case Root::held_lock:
      return {"hang.waiting", {first.wait().locker ? "fix.end-locker" : "fix.find-holder"}};
    case Root::full_pipe: return word_full_pipe(first);
    case Root::nobody_left:
      return {"hang.nobody-left",
              {dead_task_of(first) != nullptr ? "fix.release-on-error" : "fix.wake-waiter"}};
    case Root::no_producer: return {"hang.no-producer", {"fix.send-sentinel"}};
    case Root::exit:
      if (blockage.culprits.empty()) return {"hang.exit", {"fix.skip-clean-up"}};
      return {"hang.outlives-main", {"fix.end-thread"}};
    case Root::prompt: return word_prompt(first);
    case Root::fifo: return {"hang.waiting", {"fix.fifo"}};
    case Root::input_output: return word_input_output(first);
    case Root::polled_lock: return word_polled_lock(first.calls());
    case Root::polled_file: return {"hang.polled-file", {"fix.awaited-file"}};
    case Root::failing_files: return {"hang.failing-files", {"fix.check-data", "fix.do-not-skip"}};
    case Root::starved: return {"hang.starved", {"fix.endless-worker", "fix.debug-hang-without-workers"}};
    case Root::busy:
      return {"hang.busy", {knows_sample ? "fix.bound-loop-on" : "fix.bound-loop", "fix.if-normal"}};
    case Root::serving:
    case Root::collective:
    case Root::death:
    case Root::unknown: break;
  }
  return {"hang.quiet", {"fix.read-stacks", "fix.if-normal"}};
}

Argument place_of(const Actor& actor) {
  if (const Task* task = main_task_of(actor)) return place_phrase(task->stack);
  const Frame* frame = actor.place();
  return frame != nullptr ? frame_phrase(*frame) : nested({"frame.unknown"});
}

// It did not fail, but the others may be waiting for it.
void add_finished_worker(const Timeline& timeline, Millis time, Verdict& verdict) {
  std::optional<Death> last;
  for (const auto& [id, process] : timeline.processes) {
    const auto& end = process.end;
    const bool recent =
        end && end->time < time && steps_between(timeline, end->time, time) <= kMostQueuedSteps;
    if (recent && process.seen.role == Role::worker && (!last || end->time > last->end.time))
      last = {.process = process.seen, .end = *end};
  }
  if (last) verdict.evidence.push_back(how_it_ended(*last));
}

void add_calls(const Actor& actor, Verdict& verdict) {
  if (!fails_on_files(actor)) return;
  const CallSample calls = actor.calls();
  verdict.evidence.push_back({{calls.failing_files > 1 ? "evidence.failing-files" : "evidence.failing-file",
                               {{"failures", calls.failures},
                                {"calls", calls.file_calls},
                                {"files", calls.failing_files},
                                {"path", calls.path},
                                {"error", calls.error}}}});
}

Note describe_hope(const Hope& hope) {
  // In the order of Hope::Kind.
  constexpr std::array kMessages{"hope.timeout", "hope.polling", "hope.signal",
                                 "hope.outside", "hope.work",    "hope.own-file"};
  const Message reason{kMessages.at(static_cast<std::size_t>(hope.kind)), {{"who", whose({hope.actor})}}};
  return {{"hope.may-end", {{"reason", nested(reason)}}}};
}

void add_survey_gaps(const Timeline& timeline, Verdict& verdict) {
  if (timeline.survey)
    std::ranges::transform(timeline.survey->gaps, std::back_inserter(verdict.gaps), gap_note);
}

void add_waiters(const Blockage& blockage, std::size_t most, Verdict& verdict) {
  Actors actors = blockage.culprits;
  auto groups = group_alike(actors);
  groups.resize(std::min(groups.size(), most - 1));
  if (!includes(actors, blockage.lead)) groups.insert(groups.begin(), Actors{blockage.lead});
  actors.push_back(blockage.lead);
  std::ranges::copy(
      group_alike(those(blockage.others, [&](const Actor& other) { return !includes(actors, other); })),
      std::back_inserter(groups));
  groups.resize(std::min(groups.size(), most));
  for (const auto& group : groups) verdict.evidence.push_back(describe(group));
}

Verdict account_of_blockage(const Timeline& timeline, const Stall& stall, const Blockage& blockage) {
  const Actors alike =
      blockage.culprits.empty() ? Actors{blockage.lead} : group_alike(blockage.culprits).front();
  const Actor& first = alike.front();
  const StallWords wording = word_blockage(timeline, blockage, first);
  const CallSample calls = first.calls();
  const auto message = [&](std::string id) {
    Message worded{std::move(id),
                   {{"who", whose(alike)},
                    {"frame", place_of(has_place(first) ? first : blockage.lead)},
                    {"doing", nested(activity(*first.thread))},
                    {"lead", whose({blockage.lead})},
                    {"lead_frame", place_of(blockage.lead)},
                    {"name", first.wait().name},
                    {"path", calls.path},
                    {"pid", Count{first.view->pid}},
                    {"quiet", stall.time - stall.since}}};
    std::ranges::move(particular_arguments(timeline, blockage, first), std::back_inserter(worded.arguments));
    return worded;
  };
  Verdict verdict{.summary = message(wording.summary)};
  add_last_progress(timeline, -1ms, stall.time, verdict);
  add_waiters(blockage, kMostWaiters, verdict);
  add_calls(first, verdict);
  add_particulars(timeline, stall, first, verdict);
  if (is_one_of(blockage.root, {Root::nobody_left, Root::no_producer, Root::abandoned_lock}))
    add_finished_worker(timeline, stall.time, verdict);
  if (blockage.root == Root::prompt && timeline.survey) {
    const auto last_line = timeline.progress_at(stall.time).last_line;
    if (!timeline.survey->open_line.empty()) {
      verdict.evidence.push_back({{"evidence.prompt", {{"text", timeline.survey->open_line}}}});
    } else if (last_line) {
      verdict.evidence.push_back({{"evidence.last-line"}, std::nullopt, last_line});
    }
  }
  for (const auto& fix : wording.fixes) verdict.fixes.push_back({message(fix)});
  const Frame* frame = first.place();
  verdict.identity = {frame != nullptr ? frame->function : title_of(*first.process)};
  return verdict;
}

// Why it is called a stall; or why a wait that looks closed was not cut short.
std::optional<Note> describe_proof(const Timeline& timeline, const Stall& stall) {
  if (stall.overdue)
    return Note{{"evidence.stall", {{"limit", timeline.run.stall_after.value_or(0ms)}}}, stall.time};
  if (stall.hopeless) return Note{{"evidence.hopeless"}, stall.time};
  if (!stall.blockage) return std::nullopt;
  const auto& hope = stall.blockage->hope;
  return hope && (stall.blockage->closed || hope->doubt >= Doubt::some) ? std::optional(describe_hope(*hope))
                                                                        : std::nullopt;
}

}  // namespace

Verdict account_of(const Finding& finding, const Stalled& facts) {
  const Timeline& timeline = finding.job->timeline;
  const Stall& stall = *facts.stall;
  Verdict verdict;
  if (facts.standoff) {
    verdict = account_of_standoff(*facts.standoff);
    add_last_progress(timeline, -1ms, stall.time, verdict);
  } else if (stall.blockage) {
    verdict = account_of_blockage(timeline, stall, *stall.blockage);
  } else {
    verdict = {.summary = {"summary.stall", {{"limit", timeline.run.stall_after.value_or(0ms)}}},
               .fixes = {advice("fix.read-stacks"), advice("fix.if-normal")}};
    add_last_progress(timeline, -1ms, stall.since, verdict);
  }
  if (!facts.waiting_ranks.empty())
    verdict.consequences.push_back({{"ranks.wait-for-it", {{"ranks", ranks_phrase(facts.waiting_ranks)}}}});
  return verdict;
}

void add_stall(const Job& job, const Stall& stall, bool has_earlier_cause, Verdict& verdict) {
  const Timeline& timeline = job.timeline;
  if (has_earlier_cause && stall.blockage) {
    verdict.summary = {"summary.stuck-since", {{"what", nested(verdict.summary)}}};
    shorten_evidence(kMostEvidence - kRoomForWaits, verdict);
    add_waiters(*stall.blockage, kRoomForWaits - 1, verdict);
  }
  verdict.evidence.resize(std::min(verdict.evidence.size(), kMostEvidence - 1));
  if (auto proof = describe_proof(timeline, stall)) verdict.evidence.push_back(std::move(*proof));
  if (stall.blockage) add_survey_gaps(timeline, verdict);
  if (timeline.stall_kill)
    verdict.consequences.push_back({{"consequence.stall-kill"}, timeline.stall_kill->time});
  if (const auto& ended = job.ending.stall_ended_at; ended && job.ending.dead_process == nullptr)
    verdict.consequences.push_back(how_it_ended(whole_job(timeline, *ended)));
}

Verdict describe_quiet_job(const Timeline& timeline, const Stall& stall, const Blockage& blockage) {
  const Millis watched = stall.time - timeline.run.attached_at.value_or(0ms);
  const bool stepped = steps_between(timeline, stall.time - watched, stall.time) > 0 ||
                       (timeline.survey && last_training(timeline, *timeline.survey));
  const char* summary = blockage.held >= blockage.lead.thread->watched && blockage.root != Root::serving
                            ? "attach.waiting"
                            : "attach.working";
  if (blockage.root == Root::serving) summary = "attach.serving";
  Verdict verdict{.summary = {stepped ? "attach.progress" : summary, {{"watched", watched}}}};
  add_last_progress(timeline, -1ms, stall.time, verdict);
  add_waiters(stepped ? Blockage{.lead = blockage.lead} : blockage, kMostWaiters, verdict);
  if (const auto leak = find_leak(timeline, 0ms, stall.time); leak && leak->kind == Leak::Kind::held)
    std::ranges::move(describe_leak(*leak), std::back_inserter(verdict.evidence));
  add_survey_gaps(timeline, verdict);
  if (!stepped && blockage.root != Root::serving) verdict.fixes.push_back(advice("fix.attach-longer"));
  return verdict;
}

}  // namespace jobmedic
