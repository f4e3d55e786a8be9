#pragma once

#include <chrono>

#include "record/events.h"

namespace jobmedic {

using Cost = std::chrono::nanoseconds;

// Keeps a recurring task to a share of one core, while allowing a burst.
class CpuBudget {
 public:
  CpuBudget(int one_part_in, Cost burst) : one_part_in_(one_part_in), burst_(burst) {}

  [[nodiscard]] bool allows(Millis now) const { return paid_until_ - burst_ * one_part_in_ <= now; }
  void spend(Millis now, Cost cost) { paid_until_ = std::max<Cost>(paid_until_, now) + cost * one_part_in_; }

 private:
  int one_part_in_;
  Cost burst_;
  Cost paid_until_{};
};

// Decides when to look. A tick is a cheap glance at the job's size; a sample reads everything.
// Both come faster when processes come and go, when memory moves and as headroom shrinks,
// and slower when they turn out to be expensive.
class Pace {
 public:
  void tree_changed(Millis now);
  void ticked(Millis now, Cost cost);

  // `size` is any cheap figure that rises as memory is used up.
  void glanced(Millis now, Bytes size, Cost cost);
  void sampled(const Sample& sample, Cost cost);

  [[nodiscard]] bool sample_due(Millis now) const;
  [[nodiscard]] Millis until_next_tick(Millis now) const;

 private:
  [[nodiscard]] Bytes notable_rise() const;

  CpuBudget hurry_budget_{400, 100ms};  // a job that forks every second must not keep us hurrying
  Millis hurried_at_{};
  Millis changed_at_{};
  Millis rose_at_{};
  Millis sampled_at_ = -1h;
  Cost glance_cost_{};
  Cost sample_cost_{};
  Bytes headroom_ = 0;
  double free_share_ = 1;
  Bytes size_ = 0;
  Bytes high_water_ =
      0;  // the largest size at a recent sample; a job that rises and falls each step is steady
  Millis high_water_at_{};
};

}  // namespace jobmedic
