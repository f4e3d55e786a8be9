#pragma once

#include "probe/process/process_tree.h"
#include "probe/threads/pythons.h"
#include "record/timeline.h"

namespace jobmedic {

// torch.multiprocessing.spawn and paddle.distributed.spawn tell a child its rank only in an argument. They
// start their children in order, and stay in their own function until those end. Ranks that a job starts by
// hand show themselves only by meeting in collectives.
class SpawnedRanks {
 public:
  // Looks at the workers that are new since the last call.
  void update(const Timeline& timeline, Pythons& pythons, ProcessTree& tree, Millis now, Events& events);

 private:
  static void find_unannounced(const Timeline& timeline, Pythons& pythons, ProcessTree& tree, Millis now,
                               Events& events);

  ProcessId last_seen_ = 0;
  Millis sampled_at_{};
};

}  // namespace jobmedic
