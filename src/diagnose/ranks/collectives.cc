#include "diagnose/ranks/collectives.h"

#include <fmt/core.h>

#include <map>
#include <ranges>
#include <set>

#include "catalogue/known_frames.h"
#include "diagnose/job/job_gpus.h"

namespace jobmedic {
namespace {

constexpr Millis kPinnedSpin = 2s;

// Only the job's own lines, and the collective: paths may differ between nodes.
std::string place_key(const RankPlace& place) {
  const Frame* collective = collective_in(place.stack);
  std::string key = collective != nullptr && !collective->is_native() ? collective->function : "";
  const bool python = innermost_python_frame(place.stack) != nullptr;
  for (const auto& frame : since_fork(place.stack)) {
    if (!frame.is_in_library() && frame.is_native() != python)
      key += fmt::format("\n{}:{}", frame.function, frame.line);
  }
  return key;
}

// NCCL's calls return at once, and the rank then spins wherever it next needs a result, as in `.item()`.
// Honest work moves to another line now and then.
bool spins_with_nccl(const ProcessView& view) {
  const ThreadView& main = view.threads.front();
  return std::min(main.busy, main.pinned) >= kPinnedSpin &&
         std::ranges::any_of(view.threads,
                             [](const ThreadView& thread) { return thread.name.starts_with("pt_nccl"); });
}

}  // namespace

const Frame* collective_in(std::span<const Frame> stack) {
  return outermost_meaning(stack, FrameMeaning::collective);
}

// Gloo's threads wait for work without a timeout, and for another rank with one.
bool waits_for_gloo(const ProcessView& view) {
  const ThreadView& main = view.threads.front();
  const Frame* frame = innermost_python_frame(main.stack);
  return frame != nullptr && contains(frame->file, "/torch/") && main.wait.kind == WaitKind::condition &&
         std::ranges::any_of(view.threads, [](const ThreadView& thread) {
           return thread.name == "pt_gloo_runloop" && thread.wait.timed;
         });
}

bool has_remote_ranks(const Timeline& timeline) {
  std::set<int> here;
  int world = 0;
  for (const auto& [id, process] : timeline.processes) {
    if (process.seen.role != Role::rank || !process.seen.rank) continue;
    here.insert(*process.seen.rank);
    world = std::max(world, process.seen.world_size.value_or(0));
  }
  return world > std::ssize(here);
}

std::vector<RankPlace> places_of_ranks(const Timeline& timeline, const Survey& survey) {
  const bool device_spins = is_gpu_busy(timeline, survey.time);
  std::map<int, RankPlace> by_rank;
  for (const auto& [id, process] : timeline.processes) {
    const auto& end = process.end;
    if (process.seen.role == Role::rank && process.seen.rank && end && end->time <= survey.time &&
        !end->signal && end->exit_code.value_or(0) == 0)
      by_rank[*process.seen.rank] = {.rank = *process.seen.rank};
  }
  for (const auto& view : survey.processes) {
    const Process* process = timeline.find(view.id);
    if (process == nullptr || process->seen.role != Role::rank || !process->seen.rank || view.threads.empty())
      continue;
    // In a backward pass, the collective is on another thread.
    const auto waiter = std::ranges::find_if(
        view.threads, [](const ThreadView& thread) { return collective_in(thread.stack) != nullptr; });
    const bool waits =
        waiter != view.threads.end() || waits_for_gloo(view) || (device_spins && spins_with_nccl(view));
    const Stack& main = view.threads.front().stack;
    if (!main.empty()) by_rank[*process->seen.rank] = {*process->seen.rank, "", main, waits};
  }
  std::vector<RankPlace> places;
  std::ranges::move(by_rank | std::views::values, std::back_inserter(places));
  return places;
}

Standoff compare_places(const std::vector<RankPlace>& places, std::optional<int> world_size) {
  std::map<std::pair<bool, std::string>, RankGroup> by_key;
  for (const auto& place : places) by_key[{place.waits, place_key(place)}].push_back(place);
  Standoff standoff{.unseen = world_size.value_or(0) - std::ssize(places)};
  std::ranges::move(by_key | std::views::values, std::back_inserter(standoff.groups));
  std::ranges::stable_sort(standoff.groups, std::greater{}, [](const RankGroup& group) {
    return std::pair(group.front().waits, group.size());
  });
  return standoff;
}

}  // namespace jobmedic
