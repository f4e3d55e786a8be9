#pragma once

#include <algorithm>

#include "base/clock.h"
#include "record/secrets.h"

namespace jobmedic {

// Says when to go over what was written before the mask knew all that it knows now. The pauses grow, since a
// job may print a fresh token with every request.
class Hindsight {
 public:
  explicit Hindsight(const SecretMask& mask) : mask_(&mask), lessons_(mask.lessons()) {}

  bool is_due(bool at_end) {
    if (mask_->lessons() == lessons_ || (!at_end && since_last_.elapsed() < pause_)) return false;
    lessons_ = mask_->lessons();
    since_last_ = {};
    pause_ = std::clamp(pause_ * 2, kShortestPause, kLongestPause);
    return true;
  }

 private:
  static constexpr Millis kShortestPause = 500ms;
  static constexpr Millis kLongestPause = 60s;

  const SecretMask* mask_;
  std::size_t lessons_;
  Stopwatch since_last_;
  Millis pause_{};
};

}  // namespace jobmedic
