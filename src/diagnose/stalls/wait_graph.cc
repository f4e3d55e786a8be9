#include "diagnose/stalls/wait_graph.h"

#include <set>
#include <utility>

#include "diagnose/stalls/lead.h"

namespace jobmedic {
namespace {

// Threads are read one after another, so only waits that have all lasted a while are known to coexist.
constexpr Millis kSettled = 700ms;

// One read of a running thread's stack can fail, so the looks before it count too.
bool runs_python(const ThreadView& thread) {
  return innermost_python_frame(thread.stack) != nullptr || (thread.loop && !thread.loop->is_native());
}

bool awaits_python_code(const Actor& actor) {
  const Frame* frame = innermost_python_frame(actor.stack());
  return frame != nullptr &&
         (!actor.waits_for({WaitKind::condition}) || base_name(frame->file) == "threading.py");
}

// Whether it may run again with no help from the job's other threads.
bool is_free(const Actor& actor, Discounted discounted) {
  if (actor.waits_for({WaitKind::exited}) || actor.is_routine()) return false;
  const bool library_thread =
      !actor.is_main() && !actor.is_working() && !actor.runs_own_code() && !actor.stack().empty();
  if ((discounted.bystanders && actor.is_in_background()) ||
      (discounted.all_pollers && library_thread && !actor.beside_python))
    return false;
  if (actor.is_working() || actor.wait().outside || actor.waits_for({WaitKind::running, WaitKind::unknown}))
    return true;
  if (actor.polls()) return !discounted.all_pollers && !(discounted.polling_leads && actor.leads());
  if (actor.waits_for({WaitKind::gil})) return false;
  // A worker has only inherited its handlers.
  const bool may_be_signalled =
      actor.is_main() && actor.view->catches_signals && !actor.waits_for({WaitKind::mutex}) &&
      (!discounted.bystanders ||
       (actor.leads() && !discounted.all_pollers && actor.waits_for({WaitKind::condition, WaitKind::lock})));
  return actor.wait().timed || actor.thread->still < kSettled || may_be_signalled;
}

}  // namespace

WaitGraph::WaitGraph(const Timeline& timeline, const Survey& survey) {
  for (const auto& view : survey.processes) {
    const Process* process = timeline.find(view.id);
    if (process == nullptr) continue;
    const bool python = std::ranges::any_of(view.threads, runs_python);
    for (const auto& thread : view.threads) {
      by_tid_[thread.tid] = actors_.size();
      actors_.push_back({&process->seen, &view, &thread, python && !runs_python(thread)});
    }
  }
  if (actors_.empty()) return;
  needed_ = {choose_lead(timeline, actors_, survey.time)};
  for (const auto& actor : actors_) {
    if (actor.is_main() && actor.process->role == Role::rank && actor.thread != lead().thread)
      needed_.push_back(actor);
  }
  follow_waits();
}

void WaitGraph::follow_waits() {
  std::set<const ThreadView*> seen;
  std::set<int> opened;
  for (const auto& actor : needed_) seen.insert(actor.thread);
  const auto add = [&](const Actor& actor) {
    if (seen.insert(actor.thread).second) needed_.push_back(actor);
  };
  const auto add_process = [&](int pid) {
    const auto first = by_tid_.find(pid);
    if (first == by_tid_.end() || !opened.insert(pid).second) return;
    for (auto i = first->second; i < actors_.size() && actors_[i].view->pid == pid; ++i) add(actors_[i]);
  };
  for (std::size_t i = 0; i < needed_.size(); ++i) {  // NOLINT(*-loop-convert): it grows
    const Actor waiter = needed_[i];
    if (waiter.is_working()) continue;
    if (const Actor* owner = owner_of(waiter)) add(*owner);
    std::ranges::for_each(waiter.wait().peers, add_process);
    // A sleep names nothing, so it may be for anything that its process has started.
    if (!waiter.waits_for({WaitKind::sleep, WaitKind::exited, WaitKind::unknown})) continue;
    add_process(waiter.view->pid);
    for (const auto& other : actors_) {
      if (other.is_main() && other.process->parent == waiter.process->id) add_process(other.view->pid);
    }
  }
}

Actors WaitGraph::stuck(Discounted discounted) const {
  std::set<int> free_threads;
  std::set<int> free_processes;
  std::set<int> free_in_python;
  const auto can_be_released = [&](const Actor& actor) {
    const Wait& wait = actor.wait();
    const auto& able = discounted.bystanders && awaits_python_code(actor) ? free_in_python : free_processes;
    const auto helps = [&](int pid) { return able.contains(pid) || !by_tid_.contains(pid); };
    return (wait.owner && free_threads.contains(*wait.owner) && owner_of(actor) != nullptr) ||
           std::ranges::any_of(wait.peers, helps);
  };
  for (bool grew = true; std::exchange(grew, false);) {
    for (const auto& actor : actors_) {
      if (free_threads.contains(actor.thread->tid) ||
          (!is_free(actor, discounted) && !can_be_released(actor)))
        continue;
      grew = true;
      free_threads.insert(actor.thread->tid);
      free_processes.insert(actor.view->pid);
      if (!actor.beside_python) free_in_python.insert(actor.view->pid);
    }
  }
  return those(needed_, [&](const Actor& actor) { return !free_threads.contains(actor.thread->tid); });
}

const Actor* WaitGraph::owner_of(const Actor& waiter) const {
  const auto found = by_tid_.find(waiter.wait().owner.value_or(0));
  if (found == by_tid_.end()) return nullptr;
  // A thread of the parent, which held the lock at the fork, cannot release the child's copy.
  const Actor& owner = actors_[found->second];
  return owner.view == waiter.view || waiter.wait().shared || waiter.waits_for({WaitKind::file_lock})
             ? &owner
             : nullptr;
}

const Actor* WaitGraph::actor_of(int tid) const {
  const auto found = by_tid_.find(tid);
  return found != by_tid_.end() ? &actors_[found->second] : nullptr;
}

const Actor* WaitGraph::main_thread_of(std::optional<ProcessId> id) const {
  const auto found =
      std::ranges::find_if(actors_, [&](const Actor& actor) { return actor.process->id == id; });
  return found == actors_.end() ? nullptr : &*found;
}

}  // namespace jobmedic
