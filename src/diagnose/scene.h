#pragma once

// What the rules behind find_blockage share.

#include "diagnose/blockage.h"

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
};
// NOLINTEND(*-ref-data-members)

using Finding = std::optional<Blockage>;

// hopes.cc: the one gate between a root and an early end, or a quick verdict.
void weigh_hopes(const Scene& scene, bool counting, Blockage& blockage);

// closed_waits.cc: waits that the job cannot end.
Finding find_death(const Scene& scene);
Finding find_deadlock(const Scene& scene);
Finding find_closed_wait(const Scene& scene);
Finding find_lock_behind_poller(const Scene& scene);

// open_waits.cc: waits that something might yet end.
Finding find_stop(const Scene& scene);
Finding find_exit(const Scene& scene);
Finding find_prompt(const Scene& scene);
Finding find_fifo(const Scene& scene);
Finding find_server(const Scene& scene);
Finding find_input_output(const Scene& scene);
Finding find_polled_file(const Scene& scene);

// rank_waits.cc: ranks that wait for each other.
Finding find_stuck_collective(const Scene& scene);
Finding find_absent_rank(const Scene& scene);

// spinning.cc: threads that run, and get nowhere.
Finding find_starvation(const Scene& scene);
Finding find_busy(const Scene& scene);

}  // namespace jobmedic
