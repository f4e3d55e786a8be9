#include "diagnose/stalls/withdrawal.h"

#include <csignal>
#include <utility>

#include "base/signal_names.h"
#include "diagnose/job/recovery.h"

namespace jobmedic {
namespace {

constexpr Millis kLongestTeardown = 10s;  // from a failing trainer's last redraw to its end
constexpr Millis kChangeOfPace = 3s;
constexpr std::size_t kStepsOfASurvivor = 3;

// When the counter moved, up to `most` times.
std::vector<Millis> step_moments(const Timeline& timeline, Millis since, Millis time, std::size_t most) {
  std::vector<Millis> moments;
  Count steps = timeline.progress_at(since).steps;
  for (auto entry = std::ranges::upper_bound(timeline.progress, since, {}, &Progress::time);
       entry != timeline.progress.end() && entry->time <= time && moments.size() < most; ++entry) {
    if (std::exchange(steps, entry->steps) != entry->steps) moments.push_back(entry->time);
  }
  return moments;
}

const ThreadView* find_thread(const Survey& survey, const Actor& actor) {
  const auto process = std::ranges::find(survey.processes, actor.view->id, &ProcessView::id);
  if (process == survey.processes.end()) return nullptr;
  const auto thread = std::ranges::find(process->threads, actor.thread->tid, &ThreadView::tid);
  return thread != process->threads.end() ? &*thread : nullptr;
}

bool has_moved_on(const Actor& then, Root root, const Survey& later, Millis elapsed) {
  const ThreadView* thread = find_thread(later, then);
  if (thread == nullptr) return true;
  if (then.waits_for({WaitKind::stopped})) return thread->wait.kind != WaitKind::stopped;
  const Frame* place = then.place();
  if (place != nullptr && !place->is_native() && !thread->stack.empty() &&
      std::ranges::count(thread->stack, place->function, &Frame::function) == 0)
    return true;
  if (root == Root::backtracking) return !thread->matching || thread->matching->lasted < elapsed;
  elapsed = std::min(elapsed, thread->watched);
  if (then.is_working())
    return thread->calm >= kChangeOfPace || (root == Root::busy && thread->mute < elapsed);
  // Reading a lock file is part of the wait for it.
  const bool reads_as_it_waits = is_one_of(root, {Root::polled_lock, Root::polled_file, Root::rendezvous});
  return thread->busy >= kChangeOfPace || (!reads_as_it_waits && thread->unfed < elapsed);
}

}  // namespace

std::optional<Millis> told_to_end(const Timeline& timeline, Millis since) {
  for (const auto& received : timeline.signals) {
    if (received.time >= since && !received.ignored && is_request_to_end(received.signal))
      return received.time;
  }
  return std::nullopt;
}

bool has_resumed(const Timeline& timeline, Millis since, Millis time) {
  const auto moments = step_moments(timeline, since, time, kStepsOfASurvivor);
  if (moments.empty()) return false;
  if (const auto told = told_to_end(timeline, since);
      told && *told <= time + (time < Millis::max() ? kSameMoment : 0ms))
    return moments.front() + kSameMoment < *told || moments.size() == kStepsOfASurvivor;
  if (moments.size() > 1) return true;
  const ProcessEnded* end = timeline.root_end();
  if (end != nullptr && end->exit_code == 0) return true;
  return std::min(time, timeline.latest_time()) - moments.front() >= kLongestTeardown;
}

bool has_eased(const Timeline& timeline, const Stall& reported, const Survey& later) {
  if (!reported.blockage || last_training(timeline, later) > reported.time) return true;
  const Blockage& blockage = *reported.blockage;
  if (blockage.root == Root::flood)
    return !later.flood || assess(timeline, later).blockage.value_or(Blockage{}).root != Root::flood;
  // Silence was part of the evidence only where the graph left much doubt.
  if (blockage.doubt >= Doubt::much && blockage.root != Root::exit &&
      last_news(timeline, later.time) > reported.time)
    return true;
  const auto moved_on = [&](const Actor& actor) {
    return has_moved_on(actor, blockage.root, later, later.time - reported.time);
  };
  return moved_on(blockage.lead) ||
         (!blockage.culprits.empty() && std::ranges::all_of(blockage.culprits, moved_on));
}

}  // namespace jobmedic
