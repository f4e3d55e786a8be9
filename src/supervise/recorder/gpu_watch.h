#pragma once

#include <deque>
#include <string>

#include "base/clock.h"
#include "record/timeline.h"
#include "supervise/helpers/apart.h"

namespace jobmedic {

// The recorder's end of jm-gpu. It never waits for it, and records a sample only when that says something
// new.
class GpuWatch {
 public:
  GpuWatch() = default;
  GpuWatch(const GpuWatch&) = delete;
  GpuWatch(GpuWatch&&) = delete;
  GpuWatch& operator=(const GpuWatch&) = delete;
  GpuWatch& operator=(GpuWatch&&) = delete;
  ~GpuWatch();

  // Returns the helper's pid, or -1.
  int start(const Stopwatch& clock);
  [[nodiscard]] bool was_started() const { return started_; }

  // With `everything`, something has just failed, and all of the last seconds is added.
  void collect(const Timeline& timeline, Millis now, bool everything, Events& events);

 private:
  void take(Event event, const Timeline& timeline, Events& events);
  [[nodiscard]] bool is_news(const GpuSample& sample) const;

  Apart helper_;
  bool started_ = false;
  bool told_of_silence_ = false;
  Millis heard_at_{};
  std::string unread_;
  std::optional<GpuSample> recorded_;
  std::deque<GpuSample> unrecorded_;
};

}  // namespace jobmedic
