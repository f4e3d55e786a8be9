#include "supervise/recorder/pace.h"

#include <algorithm>

#include "record/headroom.h"

namespace jobmedic {
namespace {

constexpr Millis kFastestTick = 10ms;
constexpr Millis kSlowestTick = 250ms;
constexpr Millis kQuietTickNearLimit = 60ms;
constexpr Bytes kFastestAllocation = 2 * kMiB;  // a millisecond; about what one thread can touch
constexpr int kEasing = 8;  // after a change, a tick comes this many times sooner than the change was ago
constexpr Millis kHighWaterMemory = 30s;

Millis times(Cost cost, int factor) { return std::chrono::duration_cast<Millis>(cost * factor); }

}  // namespace

Bytes Pace::notable_rise() const { return std::clamp(headroom_ / 16, 1 * kMiB, 256 * kMiB); }

void Pace::tree_changed(Millis now) {
  changed_at_ = now;
  if (hurry_budget_.allows(now)) hurried_at_ = now;
}

void Pace::ticked(Millis now, Cost cost) {
  if ((now - hurried_at_) / kEasing < kSlowestTick) hurry_budget_.spend(now, cost);
}

void Pace::glanced(Millis now, Bytes size, Cost cost) {
  size_ = size;
  // What has ended must not hide the growth of what comes next.
  if (changed_at_ == now) high_water_ = std::min(high_water_, size);
  glance_cost_ = (glance_cost_ * 3 + cost) / 4;
  if (size_ >= high_water_ + notable_rise()) rose_at_ = now;
}

void Pace::sampled(const Sample& sample, Cost cost) {
  sampled_at_ = sample.time;
  sample_cost_ = (sample_cost_ * 3 + cost) / 4;
  const MemoryPool* pool = tightest_pool(sample);
  headroom_ = pool != nullptr ? headroom(sample, *pool).value_or(0) : kGiB;
  free_share_ =
      pool != nullptr ? static_cast<double>(headroom_) / static_cast<double>(pool->limit.value_or(1)) : 1;
  if (size_ >= high_water_ || sample.time - high_water_at_ > kHighWaterMemory) {
    high_water_ = size_;
    high_water_at_ = sample.time;
  }
}

bool Pace::sample_due(Millis now) const {
  const Millis waited = now - sampled_at_;
  if (rose_at_ == now && waited >= times(sample_cost_, 10)) return true;
  Millis interval = std::clamp((now - hurried_at_) / 2, 200ms, 1000ms);
  if (free_share_ < 0.25) interval = std::min(interval, free_share_ < 0.1 ? 250ms : 500ms);
  return waited >= std::clamp(times(sample_cost_, 100), interval, 10000ms);
}

Millis Pace::until_next_tick(Millis now) const {
  const Millis after_change = (now - hurried_at_) / kEasing;
  const Millis to_fill = Millis(headroom_ / kFastestAllocation);
  const Millis for_memory = now - rose_at_ < 1s ? to_fill / 8 : std::max(to_fill, kQuietTickNearLimit);
  return std::max(std::clamp(std::min(after_change, for_memory), kFastestTick, kSlowestTick),
                  times(glance_cost_, 50));
}

}  // namespace jobmedic
