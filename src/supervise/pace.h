#pragma once

#include <chrono>

#include "record/events.h"

namespace jobmedic {

// Decides when to look. A tick is a cheap glance at the job's size; a sample reads everything.
// Both come faster when processes come and go, when memory moves and as headroom shrinks,
// and slower when they turn out to be expensive.
class Pace {
 public:
  using Cost = std::chrono::nanoseconds;

  void tree_changed(Millis now) { changed_at_ = now; }

  // `size` is any cheap figure that rises as memory is used up.
  void glanced(Millis now, Bytes size, Cost cost);
  void sampled(const Sample& sample, Cost cost);

  [[nodiscard]] bool sample_due(Millis now) const;
  [[nodiscard]] Millis until_next_tick(Millis now) const;

 private:
  [[nodiscard]] Bytes notable_rise() const;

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

// Keeps a recurring task to a share of one core, while allowing a burst.
class CpuBudget {
 public:
  CpuBudget(int one_part_in, Pace::Cost burst) : one_part_in_(one_part_in), burst_(burst) {}

  [[nodiscard]] bool allows(Millis now) const { return paid_until_ - burst_ * one_part_in_ <= now; }
  void spend(Millis now, Pace::Cost cost) {
    paid_until_ = std::max<Pace::Cost>(paid_until_, now) + cost * one_part_in_;
  }

 private:
  int one_part_in_;
  Pace::Cost burst_;
  Pace::Cost paid_until_{};
};

}  // namespace jobmedic
