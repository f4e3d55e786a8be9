#include "record/headroom.h"

#include <algorithm>

namespace jobmedic {

const MemoryPool* find_pool(const Sample& sample, std::string_view name) {
  const auto found = std::ranges::find(sample.memory, name, &MemoryPool::name);
  return found == sample.memory.end() ? nullptr : &*found;
}

std::optional<Bytes> headroom(const Sample& sample, const MemoryPool& pool) {
  if (!pool.limit) return std::nullopt;
  const MemoryPool* host = find_pool(sample, kHostPool);
  const Bytes host_swap = host != nullptr ? host->swap_left.value_or(0) : 0;
  return std::max<Bytes>(0, *pool.limit - pool.used) +
         std::min(host_swap, pool.swap_left.value_or(host_swap));
}

const MemoryPool* tightest_pool(const Sample& sample, std::optional<std::string_view> cgroup) {
  const MemoryPool* tightest = nullptr;
  for (const auto& pool : sample.memory) {
    const bool binds = pool.limit && (!cgroup || pool.name == kHostPool || is_within(*cgroup, pool.name));
    if (binds && (tightest == nullptr || headroom(sample, pool) < headroom(sample, *tightest)))
      tightest = &pool;
  }
  return tightest;
}

bool is_full(const Volume& volume) {
  return volume.free <= std::min(volume.size / 20, 64 * kMiB) || volume.free_inodes == 0;
}

}  // namespace jobmedic
