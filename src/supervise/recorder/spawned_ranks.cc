#include "supervise/recorder/spawned_ranks.h"

#include <map>
#include <ranges>

namespace jobmedic {
namespace {

// Until then a new child may be a helper that has not called exec yet.
constexpr Millis kSettledAfter = 150ms;

bool is_spawning(const Stack* stack) {
  return stack != nullptr && std::ranges::any_of(since_fork(*stack), [](const Frame& frame) {
           return frame.file.ends_with("/torch/multiprocessing/spawn.py")
                      ? frame.function != "_wrap"
                      : frame.file.ends_with("/paddle/distributed/spawn.py") &&
                            frame.function != "_func_wrapper";
         });
}

}  // namespace

void SpawnedRanks::update(const Timeline& timeline, Pythons& pythons, ProcessTree& tree, Millis now,
                          Events& events) {
  std::map<ProcessId, std::optional<int>> next_rank;  // by parent; empty if that is not spawning
  for (auto entry = timeline.processes.upper_bound(last_seen_); entry != timeline.processes.end(); ++entry) {
    const auto& [seen, end] = entry->second;
    if (now - seen.time < kSettledAfter) break;
    last_seen_ = seen.id;
    const Process* parent = timeline.find(seen.parent);
    if (seen.role != Role::worker || end || parent == nullptr || parent->end ||
        parent->seen.role == Role::worker)
      continue;
    const auto [next, is_new] = next_rank.try_emplace(parent->seen.id);
    if (is_new && is_spawning(pythons.sample({parent->seen.id, parent->seen.pid}, now))) {
      next->second = static_cast<int>(
          std::ranges::count_if(timeline.processes | std::views::values, [&](const Process& other) {
            return other.seen.parent == seen.parent && other.seen.role == Role::rank && !other.end;
          }));
    }
    if (auto& rank = next->second) tree.promote_to_rank(seen.pid, (*rank)++, events);
  }
}

}  // namespace jobmedic
