#include "supervise/helpers/native_stacks.h"

#include <set>

#include "probe/process/process_tree.h"
#include "record/codec.h"
#include "stacks/native/symbolise.h"
#include "supervise/helpers/apart.h"
#include "supervise/helpers/own_process.h"

namespace jobmedic {
namespace {

constexpr Millis kPatience = 6s;
constexpr std::size_t kMostFrames = 128;

int work_apart(std::span<const RawProcess> raw, int answer) {
  Survey found{.processes = symbolise(raw)};
  for (auto& process : found.processes) {
    for (auto& thread : process.threads) shorten_stack(thread.stack, kMostFrames);
  }
  return write_all(answer, encode(found)) ? 0 : kHelperFailed;
}

}  // namespace

bool add_native_stacks(std::span<const RawProcess> raw, std::span<ProcessView> views) {
  const Apart child = start_apart(kStacksHelper, [&](int pipe) { return work_apart(raw, pipe); });
  auto answer = decode(await_answer(child, kPatience).value_or(""));
  auto* found = answer ? std::get_if<Survey>(&*answer) : nullptr;
  if (found == nullptr) return false;
  std::map<int, Stack> stacks;
  for (auto& process : found->processes) {
    for (auto& thread : process.threads) stacks[thread.tid] = std::move(thread.stack);
  }
  for (auto& view : views) {
    for (auto& thread : view.threads) {
      // The Python frames were read again for the copy, and a running thread may have torn them.
      Stack& stack = stacks[thread.tid];
      const bool lost_python =
          innermost_python_frame(stack) == nullptr && innermost_python_frame(thread.stack) != nullptr;
      if (!stack.empty() && !lost_python) thread.stack = std::move(stack);
    }
  }
  return true;
}

void fold_idle_threads(ProcessView& view) {
  std::set<int> named{view.pid};
  for (const auto& thread : view.threads) named.insert(thread.wait.owner.value_or(0));
  const auto is_idle = [&](const ThreadView& thread) {
    return thread.wait.kind == WaitKind::condition && !named.contains(thread.tid) &&
           (thread.calm > 0ms || thread.watched == 0ms);
  };
  std::vector<ThreadView> kept;
  for (auto& thread : view.threads) {
    const auto same = std::ranges::find_if(kept, [&](const ThreadView& other) {
      return is_idle(thread) && is_idle(other) && other.wait.timed == thread.wait.timed &&
             other.stack == thread.stack &&
             other.name.starts_with("pt_nccl") == thread.name.starts_with("pt_nccl");
    });
    if (same == kept.end()) {
      kept.push_back(std::move(thread));
      continue;
    }
    same->alike += thread.alike;
    same->still = std::min(same->still, thread.still);
    same->calm = std::min(same->calm, thread.calm);
    same->wakes = std::min(same->wakes, thread.wakes);
  }
  view.threads = std::move(kept);
}

}  // namespace jobmedic
