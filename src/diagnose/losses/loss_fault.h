#pragma once

#include <optional>
#include <span>

#include "record/events.h"

namespace jobmedic {

// How many values it takes to speak. A live job will print more, and an excerpt is all that there is.
enum class Patience : std::uint8_t { running, finished, excerpt };

struct LossFault {
  enum class Kind : std::uint8_t {
    nan,
    recurring_nan,
    nan_gradients,
    collapsed_scale,
    diverged,
    flat,
    risen
  };

  Kind kind = Kind::nan;
  const LossSeries* series = nullptr;
  const LossMark* mark = nullptr;  // the value that shows it
  bool half_precision = false;
  bool loss_is_hidden = false;          // beside bad gradients, it is printed as 0 or left out
  const LossSeries* falling = nullptr;  // beside a flat one
  std::optional<Count> chance_classes{};
};

// A spell of NaN that the job got over, or left behind with a trial or an earlier start.
struct PassingNan {
  LossFault fault;
  bool left_behind = false;
};

}  // namespace jobmedic
