#include <csignal>
#include <ranges>
#include <set>

#include "diagnose/job/blame.h"
#include "diagnose/job/recovery.h"
#include "diagnose/stalls/scene.h"

namespace jobmedic {
namespace {

using enum WaitKind;

constexpr Count kUsualQueue = 16;

// Queues and pools are built of semaphores too, so one is a lock only if the job's own code takes it.
bool takes_semaphore_itself(const Actor& actor) {
  const Frame* frame = actor.waits_for({semaphore}) ? innermost_python_frame(actor.stack()) : nullptr;
  if (frame != nullptr && frame->function == "__enter__")
    frame = innermost_python_frame({actor.stack().data(), frame});
  return frame != nullptr && !frame->is_in_library();
}

bool waits_for_lock(const Actor& actor) {
  return (actor.waits_for({lock, mutex, gil, file_lock}) || takes_semaphore_itself(actor)) &&
         !actor.wait().timed;
}

// Idle threads and helpers are stuck whenever their master is, and explain nothing.
bool is_telling(const Actor& actor) {
  return actor.process->role != Role::helper && (actor.runs_own_code() || actor.is_main());
}

std::size_t count_objects(const Actors& actors) {
  std::set<std::string> objects;
  for (const auto& actor : actors) objects.insert(actor.wait().object);
  return objects.size();
}

// A thread that dies leaves no status, only its traceback. The trainer then lives on what it had queued.
std::optional<Death> dead_thread(const Scene& scene) {
  const auto exceptions = collect_exceptions(scene.timeline);
  for (const auto& exception : exceptions | std::views::reverse) {
    const Millis time = exception.last->time;
    if (exception.last->thrower != Thrower::thread || time > scene.survey.time) continue;
    if (steps_between(scene.timeline, time, scene.survey.time) > kMostQueuedSteps) break;
    return Death{
        .process = *scene.lead.process, .end = {.time = time, .last_seen = time}, .exception = exception};
  }
  return std::nullopt;
}

std::optional<Death> find_missing_worker(const Scene& scene) {
  const Deaths deaths = collect_deaths(scene.timeline);
  if (const Death* death = blame_standstill(scene.timeline, deaths, scene.survey.time, true)) return *death;
  // These are common in healthy jobs, so they count only when the lead waits for another to act.
  if (scene.lead.waits_for({sleep}) ? !scene.lead.polls()
                                    : !scene.lead.waits_for({lock, condition, semaphore, pipe_read, socket}))
    return std::nullopt;
  if (count_objects(those(scene.stuck, waits_for_lock)) > 1) return std::nullopt;
  if (auto death = dead_thread(scene)) return death;
  for (const auto& death : deaths | std::views::reverse) {
    const bool recent = death.end.time < scene.survey.time &&
                        steps_between(scene.timeline, death.end.time, scene.survey.time) <= kMostQueuedSteps;
    const bool ended_by_parent = death.end.signal == SIGTERM || !death.has_status();
    if (death.process.role == Role::worker && recent && !ended_by_parent && scene.is_closed({})) return death;
  }
  return std::nullopt;
}

// A lead that sleeps in a loop may be pausing for reasons of its own, long after it got over the death.
bool polls_for_the_dead(const Scene& scene, const Death& death, const Actors& workers) {
  const Count since = steps_between(scene.timeline, death.end.time, scene.survey.time);
  const bool was_at_work = steps_between(scene.timeline, 0ms, death.end.time) > 0 || since == 0;
  return ((death.is_violent() || death.raised_own_error()) && was_at_work && since <= kUsualQueue) ||
         std::ranges::any_of(workers, [](const Actor& actor) { return actor.waits_for({semaphore}); });
}

// A lock that was held at the fork stops every worker that comes to it, mostly before it has delivered
// anything.
Root kind_of_forked_lock(const Scene& scene, const Actors& waiters) {
  const Actor& first = waiters.front();
  // A fork server has no other thread, and a mutex in shared memory is no copy.
  const Process* parent = scene.timeline.find(first.process->parent);
  const bool from_server =
      parent != nullptr && std::ranges::any_of(parent->seen.command, [](const std::string& word) {
        return contains(word, "forkserver import");
      });
  if (from_server || first.wait().shared) return Root::abandoned_lock;
  if (first.wait().owner) return Root::inherited_lock;
  if (first.wait().in_parent == false) return Root::abandoned_lock;
  const Sample* sample = scene.timeline.sample_at(scene.survey.time);
  const bool has_delivered =
      sample != nullptr && std::ranges::any_of(sample->processes, [&](const Usage& usage) {
        return usage.id == first.process->id && usage.written > 0;
      });
  const bool alone =
      std::ranges::all_of(waiters, [&](const Actor& other) { return other.view == first.view; });
  return has_delivered && alone ? Root::forked_lock : Root::inherited_lock;
}

Root kind_of_deadlock(const Scene& scene, const Actors& waiters) {
  const Actor& first = waiters.front();
  if (first.waits_for({semaphore}))
    return count_objects(waiters) > 1 ? Root::lock_cycle : Root::abandoned_lock;
  const auto neighbours = those(waiters, [&](const Actor& other) { return other.view == first.view; });
  const bool ownerless =
      first.wait().owner ? scene.graph.owner_of(first) == nullptr : count_objects(neighbours) == 1;
  if (!ownerless || first.waits_for({file_lock})) return Root::lock_cycle;
  return first.view->forked ? kind_of_forked_lock(scene, waiters) : Root::abandoned_lock;
}

}  // namespace

// The steps stopped as soon as what it had queued was used up, at a wait that only a thread can end.
bool awaits_dead_thread(const Scene& scene, const Blockage& blockage) {
  const auto& death = blockage.death;
  const Actor& lead = scene.lead;
  return death && death->process.id == lead.process->id && lead.waits_for({condition, lock}) &&
         (lead.takes_from_queue() || !lead.wait().timed) &&
         steps_between(scene.timeline, death->end.time, scene.survey.time) <= kUsualQueue;
}

MaybeBlockage find_death(const Scene& scene) {
  auto death = find_missing_worker(scene);
  if (!death) return std::nullopt;
  const Actors workers =
      those(scene.graph.needed(), [](const Actor& actor) { return actor.process->role == Role::worker; });
  const Actor& lead = scene.lead;
  const bool replaced =
      std::ranges::any_of(workers, [&](const Actor& actor) { return actor.process->time > death->end.time; });
  // A thread that died may have been a monitor, and another the producer.
  const bool only_thread = death->process.id == lead.process->id &&
                           std::ranges::none_of(scene.graph.needed(), [&](const Actor& actor) {
                             return actor.thread != lead.thread && actor.runs_own_code();
                           });
  const bool missed = !replaced && (death->process.role == Role::worker || only_thread);
  const bool awaited = lead.waits_for({condition, semaphore, pipe_read}) ||
                       (lead.polls() && polls_for_the_dead(scene, *death, workers));
  const bool plain = includes(scene.stuck, lead) || (missed && awaited);
  Blockage found =
      scene.blockage(Root::death, scene.unless_hopeful(plain ? Doubt::slight : Doubt::much, {}), {});
  found.others = those(workers, [](const Actor& actor) { return actor.waits_for({semaphore}); });
  found.closed = found.doubt == Doubt::slight && scene.is_closed(workers);
  found.death = std::move(death);
  if (!plain && awaits_dead_thread(scene, found)) found.doubt = scene.unless_hopeful(Doubt::some, {});
  return found;
}

MaybeBlockage find_deadlock(const Scene& scene) {
  Actors waiters = those(scene.stuck, waits_for_lock);
  if (waiters.empty()) return std::nullopt;
  const Root root = kind_of_deadlock(scene, waiters);
  // One thread that waits on a SimpleQueue looks the same.
  const bool may_be_queue = root == Root::abandoned_lock && !waiters.front().wait().owner;
  if (may_be_queue && scene.lead.is_exiting()) return std::nullopt;
  Blockage found = scene.stuck_for_good(root, waiters);
  for (const auto& waiter : waiters) {
    const Actor* owner = scene.graph.owner_of(waiter);
    if (owner != nullptr && !includes(waiters, *owner)) found.others.push_back(*owner);
  }
  if (may_be_queue && !includes(scene.graph.stuck({}), waiters.front())) found.doubt = Doubt::much;
  return found;
}

MaybeBlockage find_closed_wait(const Scene& scene) {
  if (!includes(scene.stuck, scene.lead)) return std::nullopt;
  Actors writers = those(scene.stuck, [](const Actor& actor) { return actor.waits_for({pipe_write}); });
  const Root root = writers.empty() ? Root::nobody_left : Root::full_pipe;
  // A program that has started its servers may well wait for ever itself.
  const Actors beyond = those(scene.graph.all(), [&](const Actor& actor) {
    return actor.process->parent == scene.lead.process->id && actor.process->role != Role::helper &&
           !includes(scene.graph.needed(), actor);
  });
  if (root == Root::nobody_left && !beyond.empty()) return std::nullopt;
  Blockage found = scene.blockage(root, Doubt::none, std::move(writers));
  found.others = those(scene.stuck, is_telling);
  found.closed = scene.is_closed(found.culprits);
  if (root == Root::nobody_left && scene.lead.takes_from_queue() && found.others.size() == 1)
    found.root = Root::no_producer;
  // A bystander may be the one that sets the event.
  if (!includes(scene.graph.stuck({}), scene.lead))
    found.doubt = root == Root::full_pipe ? Doubt::slight : Doubt::much;
  return found;
}

// A Python lock names no owner, so a thread that polls could hold it; but a heartbeat seldom does.
MaybeBlockage find_lock_behind_poller(const Scene& scene) {
  if (scene.lead.wait().timed || !scene.working.empty()) return std::nullopt;
  const Actors stuck = scene.graph.stuck({.bystanders = true, .all_pollers = true});
  const Actors waiters = those(stuck, waits_for_lock);
  Actors writers = those(stuck, [](const Actor& actor) { return actor.waits_for({pipe_write}); });
  MaybeBlockage found;
  if (includes(stuck, scene.lead) && count_objects(waiters) > 1) {
    found = scene.blockage(Root::lock_cycle, Doubt::some, waiters);
  } else if (includes(stuck, scene.lead) && !writers.empty() && scene.lead.is_joining()) {
    found = scene.blockage(Root::full_pipe, Doubt::some, std::move(writers));
  } else if (waits_for_lock(scene.lead)) {
    found = scene.blockage(Root::held_lock, Doubt::much, {scene.lead});
    const Actor* owner = scene.graph.owner_of(scene.lead);
    found->others = owner != nullptr ? Actors{*owner} : those(scene.graph.needed(), is_telling);
  }
  return found;
}

}  // namespace jobmedic
