#include "probe/objects/census.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include "catalogue/known_objects.h"
#include "probe/threads/thread_files.h"
#include "stacks/objects/cached_memory.h"

namespace jobmedic {
namespace {

constexpr std::size_t kCensusBlocks = 2048;
constexpr std::size_t kParentBlocks = 16;
constexpr Count kFetchesForANode = 8;
constexpr Bytes kFixedNeed = 5 * kMiB;
constexpr Bytes kNeedOfANode = sizeof(HeapNode) + 56;
constexpr Bytes kSmallestWalk = 5'000;
constexpr Bytes kLargestWalk = 120'000;

// Bit 56 of a page's entry says that only this process maps it.
bool is_unshared(const Fd& pages, Address address) {
  static const auto kPage = static_cast<Address>(::sysconf(_SC_PAGESIZE));
  std::uint64_t entry = 0;
  return ::pread(pages.get(), &entry, sizeof entry, static_cast<off_t>(address / kPage * sizeof entry)) > 0 &&
         ((entry >> 56U) & 1U) != 0;
}

}  // namespace

CensusOrder::CensusOrder(int own_pid, std::optional<int> parent_pid) : pid(own_pid), memory(own_pid) {
  if (!parent_pid) return;
  parent.emplace(*parent_pid);
  pages = open_file(fmt::format("/proc/{}/pagemap", pid), O_RDONLY);
}

std::vector<int> CensusOrder::descriptors() const {
  return {memory.descriptor(), parent ? parent->descriptor() : -1, pages.get()};
}

std::size_t nodes_within(Bytes memory) {
  const Bytes nodes = std::min((memory - kFixedNeed) / kNeedOfANode, kLargestWalk);
  return nodes >= kSmallestWalk ? static_cast<std::size_t>(nodes) : 0;
}

Census take_census(const CensusOrder& order, PythonReader& python, const Landmarks* earlier) {
  const Mappings mappings = read_mappings(order.pid);
  const Count fetches = static_cast<Count>(order.most_nodes) * kFetchesForANode;
  const CachedMemory memory(order.memory, kCensusBlocks, fetches, &mappings);
  ObjectReader reader(python.interpreter(), memory);
  WalkPlan plan{order.most_nodes, order.into_libraries, holds_native_memory};
  if (order.pages) plan.is_unshared = [&](Address address) { return is_unshared(order.pages, address); };
  const Heap heap = walk_heap(reader, ThreadList(order.pid).read_python(python, order.memory), plan);

  Census census{.landmarks = landmarks_of(heap), .is_whole = heap.is_whole && !memory.is_exhausted()};
  // A process that ends halfway would seem to have let go of everything.
  if (python.has_gone(order.memory)) return {};
  if (earlier != nullptr) census.change = compare_heaps(reader, heap, *earlier);
  if (!order.parent) return census;
  const CachedMemory of_parent(*order.parent, kParentBlocks, fetches, &mappings);
  ObjectReader parent(python.interpreter(), of_parent);
  if (auto copied = find_copied(reader, heap, parent)) census.change.hoards.push_back(std::move(*copied));
  return census;
}

}  // namespace jobmedic
