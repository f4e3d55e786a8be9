// Tells the kernel's OOM kills from other SIGKILLs. No counter names its victim, so each rise is matched
// to at most one death that happened at that time.

#include <algorithm>
#include <csignal>
#include <map>

#include "diagnose/job/death.h"
#include "diagnose/job/recovery.h"
#include "record/headroom.h"

namespace jobmedic {
namespace {

// The counter rises when the signal is sent, and the victim may show in a sample after that.
constexpr Millis kBeforeLastSeen = 2s;
constexpr Millis kRecently = 1500ms;
// Each is one part in so many of the limit.
constexpr Bytes kHostNearlyFull = 10;  // left free
constexpr Bytes kNearlyFull = 12;
constexpr Bytes kLittleCache = 10;
constexpr Bytes kHardlyAnyCache = 50;

const Sample* last_sample_before(const Timeline& timeline, Millis time) {
  return timeline.sample_at(time - 1ms);
}

bool has_counter(const Sample* sample, std::string_view pool_name) {
  const MemoryPool* pool = sample != nullptr ? find_pool(*sample, pool_name) : nullptr;
  return pool != nullptr && pool->oom_kills;
}

bool has_own_counter(const Timeline& timeline, const Death& death) {
  return has_counter(timeline.sample_at(death.end.time), death.process.cgroup) &&
         has_counter(last_sample_before(timeline, death.end.time), death.process.cgroup);
}

// Writing files hits the limit all the time and kills nothing. A hit counts only if what stays
// in the cache afterwards cannot explain it: the kernel empties the cache before it kills.
bool hit_limit_without_cache(const MemoryPool& before, const Sample* after_sample, Bytes one_part_in) {
  const MemoryPool* after = after_sample != nullptr ? find_pool(*after_sample, before.name) : nullptr;
  if (after == nullptr || !before.limit || !before.limit_hits) return false;
  return after->limit_hits > before.limit_hits && after->cache < *before.limit / one_part_in;
}

bool is_host_nearly_full(const Timeline& timeline, Millis time) {
  const Sample* sample = last_sample_before(timeline, time);
  const MemoryPool* host = sample != nullptr ? find_pool(*sample, kHostPool) : nullptr;
  return host != nullptr && host->limit && headroom(*sample, *host) < *host->limit / kHostNearlyFull;
}

// The kernel picks the largest process, so a small one that vanished at the same time probably just exited.
bool is_plausible_victim(const Timeline& timeline, const Death& death) {
  if (death.end.signal) return death.end.signal == SIGKILL;
  const Sample* sample = timeline.sample_at(death.end.last_seen);
  if (death.has_status() || !death.end.last_usage || sample == nullptr || sample->processes.empty())
    return false;
  const MemoryPool* pool = tightest_pool(*sample, death.process.cgroup);
  const Bytes held = death.end.last_usage->memory;
  return held >= sample->processes.front().memory / 2 && pool != nullptr &&
         held * std::max<Count>(sample->process_count, 4) >= pool->limit.value_or(0) / 2;
}

// With no status and no counter, only this much can tell a kill from a normal exit near the limit.
bool vanished_at_the_limit(const Timeline& timeline, const Death& death) {
  const Process* parent = timeline.find(death.process.parent);
  const bool would_be_reported =
      parent != nullptr && parent->seen.role == Role::shell && !timeline.progress.empty();
  const Sample* sample = timeline.sample_at(death.end.last_seen - 1ms);
  const MemoryPool* pool = sample != nullptr ? tightest_pool(*sample, death.process.cgroup) : nullptr;
  return !would_be_reported && !had_completed(timeline, death.end.time) && pool != nullptr &&
         hit_limit_without_cache(*pool, timeline.sample_at(death.end.time), kHardlyAnyCache);
}

class KillLedger {
 public:
  explicit KillLedger(const Timeline& timeline) : timeline_(&timeline) {}

  // Claims one rise of a counter that `accepts`, from the time of this death.
  template <class Accepts>
  const OomKills* claim(const Death& death, Accepts accepts) {
    for (const auto& kills : timeline_->oom_kills) {
      const bool in_time =
          kills.time >= death.end.last_seen - kBeforeLastSeen && kills.time <= death.end.time + kReportingLag;
      if (in_time && accepts(kills.pool) && claimed_[&kills] < kills.count) {
        ++claimed_[&kills];
        return &kills;
      }
    }
    return nullptr;
  }

 private:
  const Timeline* timeline_;
  std::map<const OomKills*, Count> claimed_;
};

std::optional<OomFinding> judge_kill(const Timeline& timeline, const Death& death, KillLedger& ledger) {
  const std::string& cgroup = death.process.cgroup;
  const bool own_counter = has_own_counter(timeline, death);
  const OomKills* own = ledger.claim(death, [&](const std::string& pool) {
    return pool == cgroup || (!own_counter && pool != kHostPool && is_within(cgroup, pool));
  });
  const bool short_of_memory = was_memory_short(timeline, cgroup, death.end.time);
  const auto on_host = [](const std::string& pool) { return pool == kHostPool; };
  if (own != nullptr) {
    ledger.claim(death, on_host);
    return OomFinding{death.end.signal ? Certainty::confirmed : Certainty::likely, own};
  }
  // The host's counter also rises for other people's jobs.
  const OomKills* host =
      !own_counter && (death.end.signal || short_of_memory) ? ledger.claim(death, on_host) : nullptr;
  if (host != nullptr) return OomFinding{Certainty::likely, host};
  if (!had_oom_counter(timeline, death)) {
    if (!short_of_memory) return std::nullopt;
    if (death.end.signal) return OomFinding{Certainty::likely, nullptr};
    const bool lost_worker = has_failed(timeline) && death.process.role != Role::main;
    if (!lost_worker && !vanished_at_the_limit(timeline, death)) return std::nullopt;
    return OomFinding{Certainty::possible, nullptr};
  }
  // earlyoom and systemd-oomd kill before the kernel does, and leave its counters alone.
  const Sample* sample = timeline.sample_at(death.end.last_seen);
  const bool largest =
      sample != nullptr && !sample->processes.empty() && sample->processes.front().id == death.process.id;
  if (death.end.signal && largest && timeline.signals.empty() &&
      is_host_nearly_full(timeline, death.end.time)) {
    return OomFinding{Certainty::possible, nullptr};
  }
  return std::nullopt;
}

}  // namespace

bool had_oom_counter(const Timeline& timeline, const Death& death) {
  return has_own_counter(timeline, death) || has_counter(timeline.sample_at(death.end.time), kHostPool);
}

bool was_memory_short(const Timeline& timeline, std::string_view cgroup, Millis time) {
  const Sample* last = last_sample_before(timeline, time);
  for (const Sample* sample = last; sample != nullptr && (sample == last || time - sample->time <= kRecently);
       sample = last_sample_before(timeline, sample->time)) {
    const MemoryPool* pool = tightest_pool(*sample, cgroup);
    if (pool == nullptr || !pool->limit) continue;
    const Sample* after = timeline.sample_at(time);
    if (hit_limit_without_cache(*pool, after, kLittleCache)) return true;
    // A limit that was never hit killed nobody, however close the job came.
    const MemoryPool* later = after != last && after != nullptr ? find_pool(*after, pool->name) : nullptr;
    if (later != nullptr && later->limit_hits == 0) continue;
    const Sample* earlier = last_sample_before(timeline, sample->time);
    const MemoryPool* before = earlier != nullptr && sample->time - earlier->time <= kRecently
                                   ? find_pool(*earlier, pool->name)
                                   : nullptr;
    const Bytes last_rise = before != nullptr ? pool->used - before->used : 0;
    if (headroom(*sample, *pool) <= std::max(*pool->limit / kNearlyFull, sample == last ? 2 * last_rise : 0))
      return true;
  }
  return false;
}

void attribute_oom_kills(const Timeline& timeline, Deaths& deaths) {
  KillLedger ledger(timeline);
  for (const bool status_known : {true, false}) {
    for (auto& death : deaths) {
      if (death.has_status() == status_known && is_plausible_victim(timeline, death)) {
        death.oom = judge_kill(timeline, death, ledger);
      }
    }
  }
}

}  // namespace jobmedic
