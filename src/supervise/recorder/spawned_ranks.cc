#include "supervise/recorder/spawned_ranks.h"

#include <map>
#include <ranges>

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
  const PythonReader* python = pythons.reader(subject, now);
  if (!has_objects(python) || pythons.sample(subject, now) == nullptr) return std::nullopt;
  Glimpse glimpse(subject.pid, *python);
  ObjectReader& objects = glimpse.objects;
  const auto& frames = python->leading_frames();
  for (std::size_t at = frames.size(); at-- > 0;) {
    auto object = objects.find(objects.locals(frames[at]), "rank");
    if (!object && at == 0) object = objects.find(objects.names_in(objects.globals(frames[at])), "rank");
    if (const auto rank = object ? objects.small_number(*object) : std::nullopt; rank >= 0)
      return static_cast<int>(rank.value_or(0));
  }
  return std::nullopt;
}

}  // namespace

void SpawnedRanks::find_unannounced(const Timeline& timeline, Pythons& pythons, ProcessTree& tree, Millis now,
                                    Events& events) {
  const auto is_in_collective = [&](ProcessId id) {
    return outermost_meaning(pythons.last_stack(id), FrameMeaning::collective) != nullptr;
  };
  std::map<ProcessId, const ProcessSeen*> candidates;  // oldest first
  Count meeting = 0;
  for (const Usage& usage : timeline.samples.back().processes) {
    const Process* process = timeline.find(usage.id);
    if (process == nullptr || process->end) continue;
    if (process->seen.role == Role::rank) return;
    if (!is_one_of(process->seen.role, {Role::worker, Role::main})) continue;
    candidates.emplace(usage.id, &process->seen);
    meeting += is_in_collective(usage.id) ? 1 : 0;
  }
  if (meeting < 2) return;
  for (int in_order = 0; const auto& [id, seen] : candidates) {
    const Process* parent = timeline.find(seen->parent);
    // A loader's worker has its rank's variables, and a parent may have a loop's.
    const bool may_be_absent = seen->role == Role::worker && parent != nullptr &&
                               parent->seen.role != Role::worker && !is_in_collective(parent->seen.id);
    if (!is_in_collective(id) && !may_be_absent) continue;
    const auto rank = rank_among_locals(pythons, {id, seen->pid}, now);
    if (rank || is_in_collective(id)) tree.promote_to_rank(seen->pid, rank.value_or(in_order++), events);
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
