#pragma once

#include <vector>

#include "probe/process/process_tree.h"
#include "probe/ptrace/tracer.h"
#include "record/journal.h"

namespace jobmedic {

// Records each crash at once with its Python stacks, and again when there is room to work out the native
// ones.
class CrashDesk {
 public:
  void receive(Snapshot snapshot, ProcessTree& tree, Millis now, Events& events);
  void finish(Journal& journal);

 private:
  std::vector<Crash> crashes_;
  std::vector<RawProcess> raw_;
};

}  // namespace jobmedic
