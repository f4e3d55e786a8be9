#include "supervise/recorder/crash_desk.h"

#include "supervise/helpers/native_stacks.h"
#include "supervise/recorder/lookout.h"

namespace jobmedic {
namespace {

constexpr std::size_t kMostUnfinished = 4;

}  // namespace

void CrashDesk::receive(Snapshot snapshot, ProcessTree& tree, Millis now, Events& events) {
  Crash& crash = snapshot.crash;
  crash.time = now;
  crash.process.id = tree.add_traced(crash.process.pid, snapshot.parent_pid, snapshot.command, now, events);
  // The other threads' waits have no part in a verdict, and may name what has not been masked.
  for (auto& thread : crash.process.threads)
    thread.wait = {.kind = thread.wait.kind, .timed = thread.wait.timed};
  events.emplace_back(crash);
  if (!snapshot.whole) events.emplace_back(Gap{"gap.crash-unread", std::to_string(crash.process.pid)});
  if (crashes_.size() == kMostUnfinished) return;
  crashes_.push_back(std::move(crash));
  raw_.push_back(std::move(snapshot.raw));
}

void CrashDesk::finish(Journal& journal) {
  if (crashes_.empty() || room_left(journal.timeline()) < 2 * kNativeStacksNeed) return;
  std::vector<ProcessView> views;
  views.reserve(crashes_.size());
  for (const auto& crash : crashes_) views.push_back(crash.process);
  if (!add_native_stacks(std::exchange(raw_, {}), views)) journal.add(Gap{"gap.native-failed", ""});
  for (std::size_t i = 0; i < views.size(); ++i) {
    fold_idle_threads(views[i]);
    crashes_[i].process = std::move(views[i]);
    journal.add(std::move(crashes_[i]));
  }
  crashes_.clear();
  journal.flush();
}

}  // namespace jobmedic
