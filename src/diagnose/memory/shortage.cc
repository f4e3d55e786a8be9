#include "diagnose/memory/shortage.h"

#include <algorithm>

#include "record/headroom.h"

namespace jobmedic {
namespace {

constexpr Millis kLongestLettingGo = 1s;
constexpr Bytes kHostIsShortAt = 4;  // one part in so many is left

// The last look before the victim let go of its memory.
const Sample* fullest_last_sample(const Timeline& timeline, const Death& death) {
  const Sample* fullest = nullptr;
  for (const auto& sample : timeline.samples) {
    if (sample.time > death.end.last_seen) break;
    const bool let_go = fullest != nullptr && sample.job_memory < fullest->job_memory &&
                        death.end.last_seen - fullest->time < kLongestLettingGo;
    if (!let_go) fullest = &sample;
  }
  return fullest;
}

// After a sudden allocation the last sample may not show which pool was tightest, but a hit limit does.
const MemoryPool* exhausted_pool(const Timeline& timeline, const Sample& sample, const Death& death) {
  const MemoryPool* pool = tightest_pool(sample, death.process.cgroup);
  const Sample* after = timeline.sample_at(death.end.time);
  const MemoryPool* later = pool != nullptr && after != nullptr ? find_pool(*after, pool->name) : nullptr;
  const bool never_hit =
      death.oom && death.oom->counter != nullptr && later != nullptr && later->limit_hits == 0;
  const MemoryPool* host = find_pool(sample, kHostPool);
  const bool host_was_short =
      host != nullptr && host->limit && headroom(sample, *host) < *host->limit / kHostIsShortAt;
  return never_hit && host_was_short ? host : pool;
}

MemoryShares weigh(const Timeline& timeline, const Sample& sample, const MemoryPool& pool,
                   const Death& death) {
  MemoryShares shares;
  Bytes by_victim = 0;
  for (const auto& usage : sample.processes) {
    const Process* process = timeline.find(usage.id);
    if (usage.id == death.process.id) by_victim = usage.memory;
    if (process == nullptr || process->seen.role != Role::worker) continue;
    ++shares.workers;
    shares.by_workers += usage.memory;
  }
  const Bytes shared = pool.shared.value_or(0);
  const Bytes half = pool.limit.value_or(pool.used) / 2;
  shares.by_others = std::max<Bytes>(0, pool.used - sample.job_memory - shared);
  // A forked worker shows its parent's pages as its own; what the parent does not hold is the workers' at
  // most.
  shares.by_workers = std::min(shares.by_workers, pool.used - (sample.job_memory - shares.by_workers));
  if (shares.by_others > half) {
    shares.main = Holder::others;
  } else if (shared > half) {
    shares.main = Holder::shared_memory;
  } else if (shares.workers > 1 && shares.by_workers > pool.used / 2) {
    shares.main = Holder::workers;
  } else if (by_victim < sample.job_memory * 2 / 3 && death.process.id != 0) {
    shares.main = Holder::several;
  }
  return shares;
}

// Workers come and go, so the history that matters is that of the program they work for.
Millis start_of_program(const Timeline& timeline, const ProcessSeen& process) {
  if (process.role != Role::worker) return process.time;
  for (const Process* ancestor : ancestors(timeline, process)) {
    if (ancestor->seen.role != Role::worker) return ancestor->seen.time;
  }
  return process.time;
}

MemoryHog hog_of(const Death& death, const MemoryShares& shares, Shape shape) {
  if (shares.main == Holder::shared_memory) return MemoryHog::files;
  if (shares.main == Holder::workers || death.process.role == Role::worker) return MemoryHog::workers;
  return shape == Shape::leak ? MemoryHog::leak : MemoryHog::program;
}

void trace_history(const Timeline& timeline, std::string_view pool, const Death& death,
                   MemoryShortage& shortage) {
  shortage.born = start_of_program(timeline, death.process);
  const auto& history =
      shortage.history.emplace(memory_history(timeline, pool, shortage.born, death.onset()));
  shortage.hog = hog_of(death, shortage.shares, history.shape);
  // Before a spike, the last walks tell of the start-up.
  const Millis from = history.shape == Shape::leak ? death.onset() - history.growth.period : shortage.born;
  if (history.shape != Shape::spike) shortage.leak = find_leak(timeline, from, death.end.time);
  const bool is_held = shortage.leak && shortage.leak->kind == Leak::Kind::held;
  if (!is_held && history.shape != Shape::leak) shortage.leak.reset();
  if (is_held || shortage.pool == nullptr) return;
  if (auto copying = find_copying(timeline, death.end.time, shortage.pool->used)) {
    shortage.leak = std::move(copying);
    shortage.hog = MemoryHog::workers;
  }
}

}  // namespace

MemoryShortage measure_shortage(const Timeline& timeline, const Death& death, MemoryShortage::Sign sign) {
  MemoryShortage shortage{.sign = sign, .sample = fullest_last_sample(timeline, death)};
  if (shortage.sample != nullptr) shortage.pool = exhausted_pool(timeline, *shortage.sample, death);
  if (shortage.pool == nullptr) return shortage;
  shortage.shares = weigh(timeline, *shortage.sample, *shortage.pool, death);
  if (shortage.shares.main == Holder::others) {
    shortage.hog = MemoryHog::others;
  } else {
    trace_history(timeline, shortage.pool->name, death, shortage);
  }
  return shortage;
}

MemoryShortage measure_refusal(const Timeline& timeline, const Death& death) {
  const Rlimits& limits = death.process.limits;
  const Sample* sample = timeline.sample_at(death.end.last_seen);
  const MemoryPool* host = sample != nullptr ? find_pool(*sample, kHostPool) : nullptr;
  const auto cap = limits.address_space ? limits.address_space : limits.data;
  const Bytes mapped = death.end.last_usage ? death.end.last_usage->address_space : 0;
  // A cap far above what the machine has is not what refused.
  if (cap && (host == nullptr || *cap - mapped <= host->limit)) {
    MemoryShortage shortage{.sign = MemoryShortage::Sign::refused_by_ulimit};
    trace_history(timeline, limits.address_space ? kAddressSpacePool : kHostPool, death, shortage);
    return shortage;
  }
  if (was_memory_short(timeline, death.process.cgroup, death.end.time))
    return measure_shortage(timeline, death, MemoryShortage::Sign::refused);
  return {.sign = MemoryShortage::Sign::one_request,
          .sample = sample,
          .pool = sample != nullptr ? tightest_pool(*sample, death.process.cgroup) : nullptr};
}

KilledEarlier measure_earlier_kill(const Timeline& timeline, const Death& death) {
  const Sample* sample = timeline.sample_at(Millis::max());
  const MemoryPool* own = sample != nullptr ? find_pool(*sample, death.process.cgroup) : nullptr;
  if (own == nullptr) return {};
  return {own->oom_kills.value_or(0), tightest_pool(*sample, death.process.cgroup)};
}

}  // namespace jobmedic
