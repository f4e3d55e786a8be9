// Words the root of a stall.

#include "diagnose/collectives.h"
#include "diagnose/explanations.h"
#include "diagnose/phrases.h"
#include "diagnose/recovery.h"
#include "diagnose/thread_phrases.h"

namespace jobmedic {
namespace {

struct Wording {
  const char* cause;
  const char* summary;
  Words fixes;
};

Wording word_prompt(const Actor& reader) {
  if (reader.is_in_debugger()) return {cause::kInput, "hang.debugger", {"fix.remove-breakpoint"}};
  return {cause::kInput, "hang.prompt", {"fix.answer-prompt"}};
}

Wording word_input_output(const Actor& waiter) {
  const char* fix = "fix.other-end";
  if (waiter.waits_for({WaitKind::socket, WaitKind::connect})) fix = "fix.network";
  if (waiter.waits_for({WaitKind::file})) fix = "fix.file-system";
  if (waiter.waits_for({WaitKind::output})) fix = "fix.read-our-output";
  return {cause::kIo, "hang.waiting", {fix}};
}

Wording word(const Blockage& blockage, const Actor& first) {
  const bool knows_path = !first.calls().path.empty();
  switch (blockage.root) {
    case Root::stopped:
      return {
          cause::kInput, first.view->stopped_itself ? "hang.stopped-itself" : "hang.stopped", {"fix.resume"}};
    case Root::inherited_lock:
      return {cause::kDeadlock, "hang.inherited-lock", {"fix.spawn", "fix.or-no-workers"}};
    case Root::forked_lock:
      return {cause::kDeadlock, "hang.forked-lock", {"fix.release-lock", "fix.if-held-at-start"}};
    case Root::abandoned_lock: return {cause::kDeadlock, "hang.abandoned-lock", {"fix.release-lock"}};
    case Root::lock_cycle: return {cause::kDeadlock, "hang.lock-cycle", {"fix.lock-order"}};
    case Root::held_lock: return {cause::kDeadlock, "hang.waiting", {"fix.find-holder"}};
    case Root::full_pipe: return {cause::kDeadlock, "hang.full-pipe", {"fix.drain-first"}};
    case Root::nobody_left: return {cause::kDeadlock, "hang.nobody-left", {"fix.wake-waiter"}};
    case Root::no_producer: return {cause::kStarved, "hang.no-producer", {"fix.send-sentinel"}};
    case Root::exit:
      if (blockage.culprits.empty()) return {cause::kExit, "hang.exit", {"fix.skip-clean-up"}};
      return {cause::kExit, "hang.outlives-main", {"fix.end-thread"}};
    case Root::prompt: return word_prompt(first);
    case Root::fifo: return {cause::kIo, "hang.waiting", {"fix.fifo"}};
    case Root::input_output: return word_input_output(first);
    case Root::polled_lock:
      return {
          cause::kDeadlock, knows_path ? "hang.polled-lock" : "hang.some-polled-lock", {"fix.stale-lock"}};
    case Root::polled_file: return {cause::kIo, "hang.polled-file", {"fix.awaited-file"}};
    case Root::failing_files:
      return {cause::kBadSample, "hang.failing-files", {"fix.check-data", "fix.do-not-skip"}};
    case Root::starved:
      return {cause::kStarved, "hang.starved", {"fix.endless-worker", "fix.debug-hang-without-workers"}};
    case Root::busy: return {cause::kBusyLoop, "hang.busy", {"fix.bound-loop", "fix.if-normal"}};
    case Root::serving:
    case Root::collective:
    case Root::death:
    case Root::unknown: break;
  }
  return {cause::kHang, "hang.quiet", {"fix.read-stacks", "fix.if-normal"}};
}

Certainty certainty_of(const Stall& stall, const Blockage& blockage, const Actor& first) {
  if (is_in_doubt(blockage) && !stall.overdue) return Certainty::possible;
  const bool named_by_kernel = blockage.root == Root::stopped || (blockage.hopeless && first.wait().owner);
  if (named_by_kernel || (blockage.root == Root::prompt && first.is_in_debugger()))
    return Certainty::confirmed;
  const bool likely = blockage.doubt <= Doubt::some || (blockage.doubt == Doubt::much && stall.overdue);
  return likely ? Certainty::likely : Certainty::possible;
}

Argument place_of(const Actor& actor) {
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

}  // namespace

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

Verdict explain_blockage(const Timeline& timeline, const Stall& stall, const Blockage& blockage) {
  const auto places =
      timeline.survey ? places_of_ranks(timeline, *timeline.survey) : std::vector<RankPlace>{};
  std::vector<int> waiting;
  for (const auto& place : places) {
    if (place.waits) waiting.push_back(place.rank);
  }
  if (blockage.root == Root::collective && !waiting.empty()) {
    Verdict verdict = explain_collective(places, blockage.lead.process->world_size);
    if (blockage.doubt == Doubt::at_work) verdict.certainty = Certainty::possible;
    add_last_progress(timeline, -1ms, stall.time, verdict);
    return verdict;
  }
  const Actors alike =
      blockage.culprits.empty() ? Actors{blockage.lead} : group_alike(blockage.culprits).front();
  const Actor& first = alike.front();
  const Wording wording = word(blockage, first);
  const CallSample calls = first.calls();
  const auto message = [&](std::string id) {
    return Message{std::move(id),
                   {{"who", whose(alike)},
                    {"frame", place_of(has_place(first) ? first : blockage.lead)},
                    {"doing", nested(activity(*first.thread))},
                    {"lead", whose({blockage.lead})},
                    {"lead_frame", place_of(blockage.lead)},
                    {"name", first.wait().name},
                    {"path", calls.path},
                    {"pid", Count{first.view->pid}},
                    {"quiet", stall.time - stall.since}}};
  };
  Verdict verdict{.cause = wording.cause,
                  .certainty = certainty_of(stall, blockage, first),
                  .summary = message(wording.summary)};
  add_last_progress(timeline, -1ms, stall.time, verdict);
  add_waiters(blockage, 4, verdict);
  add_calls(first, verdict);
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
  if (!waiting.empty() && waiting.size() < places.size())
    verdict.consequences.push_back({{"ranks.wait-for-it", {{"ranks", ranks_phrase(waiting)}}}});
  for (const auto& fix : wording.fixes) verdict.fixes.push_back({message(fix)});
  verdict.culprit = first.process->id;
  const Frame* frame = first.place();
  verdict.identity = {frame != nullptr ? frame->function : title_of(*first.process)};
  verdict.self_evident = blockage.root == Root::stopped && timeline.survey && timeline.survey->shell_knows;
  return verdict;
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
  add_waiters(stepped ? Blockage{.lead = blockage.lead} : blockage, 4, verdict);
  add_survey_gaps(timeline, verdict);
  if (!stepped && blockage.root != Root::serving) verdict.fixes.push_back(advice("fix.attach-longer"));
  return verdict;
}

}  // namespace jobmedic
