#include "diagnose/stalls/look_schedule.h"

#include <csignal>

#include "diagnose/job/recovery.h"
#include "diagnose/stalls/withdrawal.h"

namespace jobmedic {
namespace {

constexpr Millis kQuietAfter = 1200ms;
constexpr Millis kShortestInterval = 240ms;
constexpr Millis kLongestInterval = 15s;
constexpr int kEasing = 8;  // looks come this many times sooner than the last sign of life was ago
constexpr Millis kLongestUsualShutdown = 10s;
constexpr Millis kLongestStalledShutdown = 60s;
constexpr std::size_t kMostSampled = 8;
constexpr Millis kLongestUsualPause = 20s;
constexpr Millis kRestWorthALook = 3s;
constexpr int kLooksWithinLimit = 4;  // of --stall-after
constexpr Millis kSampleWorkersAfter = 1s;
constexpr Millis kSampleOthersAfter = 30s;

// What a job does after it has been told to end says nothing of why it had stalled.
bool is_shutting_down(const Timeline& timeline, Millis now) {
  if (told_to_end(timeline, now - kLongestUsualShutdown)) return true;
  const auto told = told_to_end(timeline, now - kLongestStalledShutdown);
  const auto& survey = timeline.survey;
  return told && survey && survey->time <= *told && !has_resumed(timeline, survey->time, now);
}

}  // namespace

Urgency urgency_of_look(const Timeline& timeline, Millis now, Millis looked_at, bool reported) {
  if (timeline.samples.empty() || timeline.stall_kill || timeline.root_end() != nullptr)
    return Urgency::not_yet;
  if (is_shutting_down(timeline, now)) return Urgency::not_yet;
  if (!reported && looked_at < timeline.samples.back().time && is_overdue_by_samples(timeline))
    return Urgency::now;
  if (now - looked_at < kShortestInterval) return Urgency::not_yet;
  const Sample& sample = timeline.samples.back();
  const Progress progress = timeline.progress_at(now);
  const Millis since = last_progress(timeline, now);
  const auto limit = timeline.run.stall_after;
  const Millis deadline = limit ? std::max(since, sample.last_suspended) + *limit : Millis::max();
  if ((looked_at < deadline && now >= deadline) || (reported && last_news(timeline, now) > looked_at))
    return Urgency::now;

  const Millis stepless = now - last_step_time(timeline, now).value_or(0ms);
  const Millis unusual = std::clamp<Millis>(progress.steps > 1 ? progress.longest_pause * 3 / 2 : 0ms,
                                            kQuietAfter, kLongestUsualPause);
  const Millis resting = sample.time - sample.last_working;
  if (stepless < std::min(unusual, limit.value_or(1h) / kLooksWithinLimit) &&
      (resting < kRestWorthALook || stepless < kRestWorthALook))
    return Urgency::not_yet;
  Millis newest = stepless - unusual;
  for (const Millis ago : {now - progress.repeats_since.value_or(progress.time), resting}) {
    if (ago >= kQuietAfter) newest = std::min(newest, ago);
  }
  return now - looked_at >=
                 std::min({newest / kEasing, kLongestInterval, limit.value_or(1h) / kLooksWithinLimit})
             ? Urgency::if_affordable
             : Urgency::not_yet;
}

Actors threads_to_sample(const Stall& stall) {
  if (!stall.blockage) return {};
  const Blockage& blockage = *stall.blockage;
  // Workers that deliver nothing are suspects at once; anybody else only when the stall is about to be
  // reported.
  const bool starves =
      blockage.lead.thread !=
          (blockage.culprits.empty() ? blockage.lead.thread : blockage.culprits.front().thread) &&
      is_one_of(blockage.root, {Root::starved, Root::failing_files}) && blockage.held >= kSampleWorkersAfter;
  const bool unexplained =
      is_one_of(blockage.root, {Root::busy, Root::starved, Root::failing_files, Root::unknown, Root::exit,
                                Root::polled_lock, Root::polled_file});
  // Each line that a poller prints would make its wait seem new.
  const Millis held = stall.is_noisy && blockage.lead.polls()
                          ? std::min(stall.time - stall.since, blockage.lead.thread->calm)
                          : blockage.held;
  if (!starves && !(unexplained && (stall.due || std::max(held, blockage.held) >= kSampleOthersAfter)))
    return {};
  Actors suspects =
      those(blockage.culprits.empty() ? Actors{blockage.lead} : blockage.culprits, [](const Actor& actor) {
        return actor.thread->busy >= kShortestInterval ||
               (actor.polls() && actor.waits_for({WaitKind::sleep}));
      });
  suspects.resize(std::min(suspects.size(), kMostSampled), blockage.lead);
  return suspects;
}

}  // namespace jobmedic
