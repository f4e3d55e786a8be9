#pragma once

#include "probe/process/process_tree.h"
#include "probe/threads/pythons.h"
#include "record/timeline.h"
#include "supervise/helpers/heap_walker.h"
#include "supervise/recorder/pace.h"

namespace jobmedic {

// Has a heap walked each time that memory has used up another part of the room that was left. So a job that
// is far from its limits is never walked, and one that leaks is walked several times before the end.
class HeapWatch {
 public:
  HeapWatch(Pythons& pythons, ProcessTree& tree) : pythons_(&pythons), tree_(&tree) {}

  // Never waits.
  void update(const Timeline& timeline, Millis now, Events& events);

  // Whatever its memory does. Nothing happens while another walk is under way.
  void walk(const Timeline& timeline, const ProcessSeen& process, Millis now, Events& events);

  // Returns whether a walk is still under way.
  bool collect(Millis now, Events& events);

  [[nodiscard]] int descriptor() const { return walker_ ? walker_->descriptor() : -1; }

 private:
  struct Baseline {
    ProcessId id = 0;
    Millis time{};
    Bytes memory = 0;
    Bytes device = 0;
    bool everywhere = false;
    bool unexplained = false;  // so the next walk goes through the libraries too
    Landmarks landmarks{};
  };

  const ProcessSeen* choose(const Timeline& timeline, const Sample& sample);
  const ProcessSeen* choose_for_device(const Timeline& timeline, const Sample& sample);
  [[nodiscard]] bool is_past_imports(ProcessId id) const;
  Baseline* baseline_of(ProcessId id);

  Pythons* pythons_;
  ProcessTree* tree_;
  std::optional<HeapWalker> walker_;
  Baseline walking_;
  std::vector<Baseline> baselines_;  // the newest last

  // The most that each had held at the last walk, or when it was first seen.
  std::map<ProcessId, Bytes> marks_;
  std::optional<Bytes> pool_mark_;
  Bytes device_mark_ = 0;

  CpuBudget budget_{400, 1500ms};
  Millis sampled_at_ = -1h;
  bool told_of_gap_ = false;
};

}  // namespace jobmedic
