#pragma once

#include "record/losses.h"

namespace jobmedic {

// Follows one series for a step up to a higher level. Whether that is worth a warning is judged later.
class RiseWatch {
 public:
  // Something was announced, or the learning rate was raised, so the values so far are no yardstick.
  void start_afresh() { alike_ = 0; }

  // Before `value` is added to the series. Returns whether it begins a rise, whose mark is then to be set.
  bool read(double value, LossSeries& series);

 private:
  void follow(double value, LossRise& rise);
  [[nodiscard]] std::optional<LossRise> rise_to(double value, const LossSeries& series) const;

  Count alike_ = 0;  // values since the last fresh start
  double usual_ = 0;
  double high_share_ = 0;  // of the latest values of a rise
  double at_last_mark_ = 0;
};

}  // namespace jobmedic
