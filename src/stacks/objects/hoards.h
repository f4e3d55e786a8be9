#pragma once

// Compares two walks, and names what has grown.

#include "stacks/objects/heap_walk.h"

namespace jobmedic {

// What is remembered of a node until the next walk.
struct Landmark {
  Address address = 0;
  Address type = 0;
  std::uint64_t path_hash = 0;
  Weights weights{};
  Count items = 0;
};

using Landmarks = std::vector<Landmark>;

// Those nearest to the job's names, and the heaviest.
Landmarks landmarks_of(const Heap& heap);

struct HeapChange {
  Bytes traced = 0;  // by how much all that both walks reached has grown on the host
  std::vector<Hoard> hoards{};
};

HeapChange compare_heaps(ObjectReader& reader, const Heap& heap, const Landmarks& earlier);

// The container that a forked worker has copied most of. `parent` reads the process that it was forked from.
std::optional<Hoard> find_copied(ObjectReader& reader, const Heap& heap, ObjectReader& parent);

}  // namespace jobmedic
