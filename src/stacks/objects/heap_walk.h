#pragma once

// A walk from the job's own names to everything that they keep alive. Each object is put under the shortest
// path to it. Of a large container only a sample is followed, so the cost does not grow with the heap.

#include <array>
#include <functional>

#include "record/objects.h"
#include "stacks/objects/object_reader.h"
#include "stacks/python/python_reader.h"

namespace jobmedic {

struct Weights {
  std::array<double, 5> by_kind{};

  double& operator[](Weight weight) { return by_kind.at(static_cast<std::size_t>(weight)); }
  double operator[](Weight weight) const { return by_kind.at(static_cast<std::size_t>(weight)); }
};

struct HeapNode {
  static constexpr std::uint32_t kNone = ~0U;

  Address address = 0;
  const ObjectType* type = nullptr;  // null for a scope
  Address label = 0;                 // of a scope, its place in Heap::scopes
  std::uint64_t path_hash = 0;
  Weights weights{};  // with all below it, and times `scale`
  float scale = 1;    // how many objects it stands for
  std::uint32_t items = 0;
  std::uint32_t parent = kNone;  // comes earlier
  std::uint16_t allowance = 0;   // how many of its items may be followed
  Via via = Via::unnamed;
  bool in_library = false;
};

// Where paths begin: a frame, a module or a class.
struct Scope {
  std::string prefix;
  std::optional<Frame> frame{};
};

struct Heap {
  std::vector<HeapNode> nodes;
  std::vector<Scope> scopes;
  bool is_whole = true;
};

struct WalkPlan {
  std::size_t most_nodes = 0;
  bool into_libraries = false;  // their modules and classes; their objects are followed anyway
  std::function<bool(std::string_view type)> holds_native_memory{};
  std::function<bool(Address)> is_unshared{};  // for a forked worker
};

// The result points into the reader.
Heap walk_heap(ObjectReader& reader, const PythonStacks& stacks, const WalkPlan& plan);

}  // namespace jobmedic
