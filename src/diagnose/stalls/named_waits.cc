// Closed waits whose very reason shows in the job's objects or native frames.

#include "catalogue/known_frames.h"
#include "diagnose/stalls/scene.h"

namespace jobmedic {
namespace {

bool had_threads_to_lose(const Scene& scene, const Actor& forked) {
  const Actor* parent = scene.graph.main_thread_of(forked.process->parent);
  return parent != nullptr && parent->view->threads.size() > 1;
}

}  // namespace

MaybeBlockage find_own_lock(const Scene& scene) {
  const Actors waiters = those(scene.graph.needed(), [](const Actor& actor) {
    return actor.wait().taken_by == actor.thread->tid && !actor.wait().outside;
  });
  if (waiters.empty() || !scene.working.empty()) return std::nullopt;
  return scene.stuck_for_good(Root::own_lock, waiters);
}

// Native code waits for another thread, and the fork has left it none.
MaybeBlockage find_lost_pool(const Scene& scene) {
  const Actors waiters = those(scene.stuck, [&](const Actor& actor) {
    const bool is_in_pool = innermost_meaning(actor.stack(), FrameMeaning::thread_pool) != nullptr;
    return actor.is_main() && actor.view->forked && !actor.wait().timed &&
           actor.waits_for({WaitKind::condition, WaitKind::lock}) &&
           (is_in_pool || (actor.wait().native && had_threads_to_lose(scene, actor)));
  });
  return waiters.empty() ? std::nullopt : MaybeBlockage(scene.stuck_for_good(Root::lost_pool, waiters));
}

// A loop that has a timer or a connection may be waiting for that, and not for the task.
MaybeBlockage find_dead_task(const Scene& scene) {
  const Actors loops = those(scene.graph.needed(), [](const Actor& actor) {
    const auto& tasks = actor.thread->tasks;
    const bool sleeps =
        !tasks.empty() && !tasks.front().stack.empty() && tasks.front().stack.back().function == "sleep";
    return !sleeps && std::ranges::any_of(
                          tasks, [](const Task& task) { return !task.error.empty() && !task.is_gathered; });
  });
  if (loops.empty() || !scene.working.empty()) return std::nullopt;
  if (includes(scene.stuck, loops.front())) return scene.stuck_for_good(Root::dead_task, loops);
  // A pool's failed futures are often collected only at the end.
  if (loops.front().waits_for({WaitKind::condition, WaitKind::lock})) return std::nullopt;
  return scene.blockage(Root::dead_task, Doubt::much, loops);
}

}  // namespace jobmedic
