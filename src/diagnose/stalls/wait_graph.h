#pragma once

#include <algorithm>
#include <functional>
#include <iterator>
#include <map>
#include <vector>

#include "diagnose/stalls/actor.h"
#include "record/timeline.h"

namespace jobmedic {

using Actors = std::vector<Actor>;

// Whose running again is left out of account, when asking whether a wait can end.
struct Discounted {
  bool bystanders = false;  // background threads, and native ones where Python code waits
  bool polling_leads = false;
  bool all_pollers = false;
};

// Who waits for whom. It points into the timeline and the survey.
class WaitGraph {
 public:
  WaitGraph(const Timeline& timeline, const Survey& survey);

  [[nodiscard]] const Actors& all() const { return actors_; }

  // The main thread of the process that does the job's work. There must be actors.
  [[nodiscard]] const Actor& lead() const { return needed_.front(); }

  // The lead, the other ranks, and everyone whom they wait for, nearest first.
  [[nodiscard]] const Actors& needed() const { return needed_; }

  // Those of `needed` whose wait nobody can end.
  [[nodiscard]] Actors stuck(Discounted discounted) const;

  // Null if that thread is gone.
  [[nodiscard]] const Actor* owner_of(const Actor& waiter) const;
  [[nodiscard]] const Actor* actor_of(int tid) const;
  [[nodiscard]] const Actor* main_thread_of(std::optional<ProcessId> id) const;

 private:
  void follow_waits();

  Actors actors_;
  Actors needed_;
  std::map<int, std::size_t> by_tid_;
};

template <class Test>
Actors those(const Actors& actors, Test test) {
  Actors found;
  std::ranges::copy_if(actors, std::back_inserter(found), test);
  return found;
}

inline bool includes(const Actors& actors, const Actor& one) {
  return std::ranges::find(actors, one.thread, &Actor::thread) != actors.end();
}

}  // namespace jobmedic
