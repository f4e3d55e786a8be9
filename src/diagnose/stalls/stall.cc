#include "diagnose/stalls/stall.h"

#include <algorithm>
#include <array>

#include "diagnose/job/recovery.h"
#include "diagnose/ranks/collectives.h"
#include "diagnose/stalls/withdrawal.h"

namespace jobmedic {
namespace {

// A loader that polls finds a dead worker by itself within ten seconds, and then says more than we can.
constexpr Millis kHopelessAfter = 3s;
constexpr Millis kHopelessAfterPolling = 12s;
constexpr Millis kShortestBasis = 3s;

// How long a root must last: so many times the job's longest pause, within bounds. In the order of Doubt.
struct Wanted {
  int pauses;
  Millis least;
  Millis most;
};
constexpr auto kWanted = std::to_array<Wanted>({{0, 1500ms, 1500ms},
                                                {2, 2500ms, 1min},
                                                {2, 7s, 5min},
                                                {3, 45s, Millis::max()},
                                                {10, 5min, Millis::max()}});
constexpr Millis kLeastWithoutSteps = 30min;

// One number alone may be a setting that the job printed, and a finished count says nothing of what follows.
bool is_counting(const Timeline& timeline, Millis time) {
  return timeline.progress_at(time).steps > 1 && !had_completed(timeline, time);
}

// Every pause that the job has come back from makes us more patient.
Millis patience(Doubt doubt, const Progress& progress, const Survey& survey) {
  const Millis pause = std::max(progress.longest_pause, survey.outlasted);
  const Wanted& wanted = kWanted.at(static_cast<std::size_t>(doubt));
  const Millis least = doubt == Doubt::at_work && progress.steps <= 1 ? kLeastWithoutSteps : wanted.least;
  return std::clamp(pause * wanted.pauses, least, wanted.most);
}

Stall assess_samples(const Timeline& timeline, Millis time) {
  const Sample* sample = timeline.sample_at(time);
  if (!timeline.run.stall_after || timeline.run.attached_at || sample == nullptr ||
      sample->process_count == 0)
    return {};
  Millis last = last_progress(timeline, sample->time);
  if (!is_counting(timeline, sample->time)) last = std::max(last, sample->last_working);
  const bool overdue = sample->time - std::max(last, sample->last_suspended) >= *timeline.run.stall_after;
  return {.since = last, .time = last + *timeline.run.stall_after, .due = overdue, .overdue = overdue};
}

// A thread that does the work and also writes is producing something, whatever its lines look like.
Millis wordless_time(const Timeline& timeline, const Progress& progress, const Blockage& blockage,
                     Millis held) {
  const ThreadView& doer = *(blockage.root == Root::busy ? blockage.culprits.front() : blockage.lead).thread;
  if (timeline.run.attached_at && doer.mute >= doer.watched) return Millis::max();
  const bool only_complains = progress.repeats_since && doer.calm >= blockage.held;
  return std::max(doer.mute, only_complains ? held : 0ms);
}

// Any other job may be printing one and the same line for each item, and is not ended for that.
bool is_plainly_waiting(const Blockage& blockage) {
  return blockage.doubt <= Doubt::some ||
         is_one_of(blockage.root,
                   {Root::polled_lock, Root::polled_file, Root::rendezvous, Root::flood, Root::exit});
}

const Survey* current_survey(const Timeline& timeline, Millis time) {
  const auto& survey = timeline.survey;
  return survey && survey->time <= time && steps_between(timeline, survey->time, time) == 0 ? &*survey
                                                                                            : nullptr;
}

}  // namespace

Millis last_progress(const Timeline& timeline, Millis time) {
  const Millis printed = is_counting(timeline, time) ? last_step_time(timeline, time).value_or(0ms)
                                                     : timeline.progress_at(time).time;
  const Sample* sample = timeline.sample_at(time);
  return std::max(printed, sample != nullptr ? sample->last_training.value_or(0ms) : 0ms);
}

Millis last_news(const Timeline& timeline, Millis time) {
  const auto repeats_since = timeline.progress_at(time).repeats_since;
  const Sample* sample = timeline.sample_at(time);
  const Millis trained = sample != nullptr ? sample->last_training.value_or(0ms) : 0ms;
  return std::min(last_progress(timeline, time), std::max(repeats_since.value_or(Millis::max()), trained));
}

std::optional<Millis> last_training(const Timeline& timeline, const Survey& survey) {
  const Sample* sample = timeline.sample_at(survey.time);
  auto latest = sample != nullptr ? sample->last_training : std::nullopt;
  for (const auto& process : survey.processes) latest = std::max(latest, process.trained_at);
  return latest;
}

Stall assess(const Timeline& timeline, const Survey& survey) {
  const WaitGraph graph(timeline, survey);
  if (graph.all().empty()) return {};
  const Progress progress = timeline.progress_at(survey.time);
  const Blockage blockage = find_blockage(timeline, survey, graph, is_counting(timeline, survey.time));
  const Sample* sample = timeline.sample_at(survey.time);
  const Millis trained = last_training(timeline, survey).value_or(0ms);
  Stall stall{.blockage = blockage,
              .since = std::max(last_news(timeline, survey.time), trained),
              .time = survey.time,
              .is_noisy = progress.repeats_since.has_value()};

  Millis suspended = sample != nullptr ? sample->last_suspended : 0ms;
  // Until a sample says otherwise, a job that was suspended at the last one has only just been resumed.
  if (suspended > 0ms && suspended == sample->time) suspended = survey.time;
  const Millis quiet = survey.time - std::max(stall.since, suspended);
  Millis held = blockage.held;
  // What has held for as long as we have watched may have held since the log's last line.
  if (timeline.run.attached_at && held >= kShortestBasis && held >= blockage.lead.thread->watched)
    held = std::max(held, quiet);
  held = std::min(held, survey.time - trained);
  // Steps may be waiting in a buffer, so while the job works its silence means nothing.
  // They may also be printed by a rank on another node.
  const bool counted_elsewhere = !is_counting(timeline, survey.time) && has_remote_ranks(timeline);
  const bool may_hide_steps =
      counted_elsewhere || (blockage.lead.process->buffers_output &&
                            (progress.steps <= 1 || (timeline.run.attached_at && !timeline.run.stall_after)));
  const bool sleeps_on =
      blockage.doubt == Doubt::at_work && blockage.lead.thread->still < held && !blockage.lead.polls();
  const Millis silence =
      may_hide_steps ? std::min(quiet, sleeps_on ? blockage.lead.thread->still : held) : quiet;
  // Where the graph leaves little doubt, whatever is still printing is a heartbeat.
  const Millis shown =
      blockage.doubt <= Doubt::some || blockage.root == Root::exit ? held : std::min(held, silence);

  const Millis wordless = std::min(silence, wordless_time(timeline, progress, blockage, held));
  const auto limit = timeline.run.stall_after;
  const Millis unprinted =
      progress.repeats_since ? survey.time - last_progress(timeline, survey.time) : silence;
  const Millis waited = !progress.repeats_since || is_plainly_waiting(blockage) ? shown : 0ms;
  stall.overdue =
      limit && std::max(std::min(silence, unprinted), waited) >= *limit && !is_suspended(blockage);
  stall.hopeless =
      blockage.hopeless && held >= (blockage.lead.wait().timed ? kHopelessAfterPolling : kHopelessAfter);
  const bool long_enough = shown >= patience(blockage.doubt, progress, survey) ||
                           wordless >= patience(Doubt::at_work, progress, survey);
  stall.due = stall.overdue || stall.hopeless || (long_enough && blockage.root != Root::serving);
  return stall;
}

bool is_in_doubt(const Stall& stall) {
  if (!stall.blockage || stall.overdue || stall.hopeless) return false;
  const auto& hope = stall.blockage->hope;
  return stall.blockage->root == Root::fifo || (hope && hope->doubt >= Doubt::some);
}

bool may_await_other_nodes(const Timeline& timeline, const Stall& stall) {
  constexpr Millis kWorthKeeping = 4s;
  if (!stall.blockage || !has_remote_ranks(timeline)) return false;
  return stall.blockage->held >= kWorthKeeping ||
         (is_counting(timeline, stall.time) &&
          stall.time - stall.since >= kWorthKeeping + timeline.progress_at(stall.time).longest_pause);
}

bool is_overdue_by_samples(const Timeline& timeline) {
  return current_survey(timeline, Millis::max()) == nullptr &&
         assess_samples(timeline, Millis::max()).overdue;
}

bool may_end_stalled_job(const Timeline& timeline) {
  const Survey* survey = current_survey(timeline, Millis::max());
  const Stall stall = survey != nullptr ? assess(timeline, *survey) : assess_samples(timeline, Millis::max());
  // Whoever has asked the job to end decides how long it may take, unless it has gone back to work.
  const auto last_step = last_step_time(timeline, Millis::max());
  const auto told = told_to_end(timeline, 0ms);
  const bool is_ending =
      told && (!steps_followed(timeline, *told) || told_to_end(timeline, last_step.value_or(0ms)));
  return (stall.overdue || stall.hopeless) && !is_ending;
}

std::optional<Stall> stall_at(const Timeline& timeline, Millis time) {
  const Survey* survey = current_survey(timeline, time);
  if (const auto& reported = timeline.survey; survey == nullptr && reported && reported->time <= time &&
                                              !has_resumed(timeline, reported->time, time)) {
    if (Stall stall = assess(timeline, *reported); stall.due) return stall;
  }
  Stall stall = survey != nullptr ? assess(timeline, *survey) : assess_samples(timeline, time);
  return stall.due ? std::optional(std::move(stall)) : std::nullopt;
}

}  // namespace jobmedic
