#include "supervise/recorder/spawned_ranks.h"

#include <map>
#include <ranges>
#include <set>

#include "catalogue/known_frames.h"
#include "probe/objects/glimpse.h"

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

// As the job's own function calls it.
std::optional<int> rank_among_locals(Pythons& pythons, const Subject& subject, Millis now) {
  PythonReader* python = pythons.reader(subject, now);
  if (!has_objects(python) || pythons.sample(subject, now) == nullptr) return std::nullopt;
  Glimpse glimpse(subject.pid, *python);
  for (const Address frame : python->leading_frames() | std::views::reverse) {
    const auto object = glimpse.objects.find(glimpse.objects.locals(frame), "rank");
    if (const auto rank = object ? glimpse.objects.small_number(*object) : std::nullopt; rank >= 0)
      return static_cast<int>(rank.value_or(0));
  }
  return std::nullopt;
}

}  // namespace

void SpawnedRanks::find_unannounced(const Timeline& timeline, Pythons& pythons, ProcessTree& tree, Millis now,
                                    Events& events) {
  std::map<ProcessId, std::vector<const ProcessSeen*>> by_parent;
  std::set<ProcessId> with_collectives;
  for (const Usage& usage : timeline.samples.back().processes) {
    const Process* process = timeline.find(usage.id);
    const Process* parent = process != nullptr ? timeline.find(process->seen.parent) : nullptr;
    if (parent == nullptr || parent->seen.role == Role::rank || process->end ||
        !is_one_of(process->seen.role, {Role::worker, Role::main}))
      continue;
    by_parent[parent->seen.id].push_back(&process->seen);
    if (outermost_meaning(pythons.last_stack(usage.id), FrameMeaning::collective) != nullptr)
      with_collectives.insert(parent->seen.id);
  }
  for (const ProcessId parent : with_collectives) {
    for (const ProcessSeen* child :
         by_parent[parent].size() > 1 ? by_parent[parent] : std::vector<const ProcessSeen*>{}) {
      if (const auto rank = rank_among_locals(pythons, {child->id, child->pid}, now))
        tree.promote_to_rank(child->pid, *rank, events);
    }
  }
}

void SpawnedRanks::update(const Timeline& timeline, Pythons& pythons, ProcessTree& tree, Millis now,
                          Events& events) {
  if (!timeline.samples.empty() &&
      std::exchange(sampled_at_, timeline.samples.back().time) != timeline.samples.back().time)
    find_unannounced(timeline, pythons, tree, now, events);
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
