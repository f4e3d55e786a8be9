#pragma once

// One walk of a process's heap, and what it shows beside the one before.

#include "probe/threads/holdings.h"
#include "record/events.h"
#include "stacks/objects/hoards.h"

namespace jobmedic {

// Made by a process that may read the job; `take_census` may then run in one that may not.
struct CensusOrder {
  CensusOrder(int own_pid, std::optional<int> parent_pid);

  int pid;
  OpenedMemory memory;
  std::optional<OpenedMemory> parent;  // of a worker
  Fd pages;                            // a worker's pagemap
  std::size_t most_nodes = 0;
  bool into_libraries = false;

  [[nodiscard]] std::vector<int> descriptors() const;
};

// How many nodes a walk may have that needs no more memory than this. 0 if it is too little for any.
std::size_t nodes_within(Bytes memory);

struct Census {
  HeapChange change;  // empty without earlier landmarks, but for what a worker has copied
  Landmarks landmarks;
  bool is_whole = false;
};

Census take_census(const CensusOrder& order, PythonReader& python, const Landmarks* earlier);

}  // namespace jobmedic
