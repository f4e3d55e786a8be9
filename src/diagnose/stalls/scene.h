#pragma once

// What the rules behind find_blockage share.

#include "diagnose/stalls/blockage.h"

namespace jobmedic {

// NOLINTBEGIN(*-ref-data-members): lives for one call
struct Scene {
  const Timeline& timeline;
  const Survey& survey;
  const WaitGraph& graph;
  const Actor& lead;
  Actors working;  // of those that are needed
  Actors stuck;    // give or take bystanders
  Millis idle{};   // for how long nothing in the job has worked

  // Whether one of these, and not of `except`, is in a timed wait that may be its last.
  [[nodiscard]] static bool has_hope(const Actors& actors, const Actors& except = {});

  // `doubt`, unless a needed thread that is no culprit may yet wake and go on.
  [[nodiscard]] Doubt unless_hopeful(Doubt doubt, const Actors& culprits) const;

  // Whether nobody whom the lead and these threads wait for can run again.
  [[nodiscard]] bool is_closed(const Actors& culprits) const;

  [[nodiscard]] Blockage blockage(Root root, Doubt doubt, Actors culprits) const;

  // For culprits that cannot run again. The lead may still have a way out.
  [[nodiscard]] Blockage stuck_for_good(Root root, const Actors& culprits) const;
};
// NOLINTEND(*-ref-data-members)

using MaybeBlockage = std::optional<Blockage>;

// hopes.cc: the one gate between a root and an early end, or a quick verdict.
void weigh_hopes(const Scene& scene, bool counting, Blockage& blockage);

// closed_waits.cc and named_waits.cc: waits that the job cannot end.
MaybeBlockage find_death(const Scene& scene);
bool awaits_dead_thread(const Scene& scene, const Blockage& blockage);
MaybeBlockage find_own_lock(const Scene& scene);
MaybeBlockage find_lost_pool(const Scene& scene);
MaybeBlockage find_dead_task(const Scene& scene);
MaybeBlockage find_deadlock(const Scene& scene);
MaybeBlockage find_closed_wait(const Scene& scene);
MaybeBlockage find_lock_behind_poller(const Scene& scene);

// open_waits.cc: waits that something might yet end.
MaybeBlockage find_stop(const Scene& scene);
MaybeBlockage find_exit(const Scene& scene);
MaybeBlockage find_prompt(const Scene& scene);
MaybeBlockage find_fifo(const Scene& scene);
MaybeBlockage find_server(const Scene& scene);
MaybeBlockage find_input_output(const Scene& scene);
MaybeBlockage find_unread_pipe(const Scene& scene);
MaybeBlockage find_polled_file(const Scene& scene);

// rank_waits.cc: ranks that wait for each other.
MaybeBlockage find_rendezvous(const Scene& scene);
MaybeBlockage find_stuck_collective(const Scene& scene);
MaybeBlockage find_absent_rank(const Scene& scene);

// flood.cc: output that hides a stall.
MaybeBlockage find_flooded_job(const Scene& scene);

// spinning.cc: threads that run, and get nowhere.
MaybeBlockage find_backtracking(const Scene& scene);
MaybeBlockage find_starvation(const Scene& scene);
MaybeBlockage find_busy(const Scene& scene);

}  // namespace jobmedic
