#pragma once

#include <optional>
#include <span>

#include "record/verdict.h"

namespace jobmedic {

// How many values it takes to speak. A live job will print more, and an excerpt is all that there is.
enum class Patience : std::uint8_t { running, finished, excerpt };

struct LossFault {
  Verdict verdict;
  Count output_line = 0;  // where it began
};

// NaN, a collapsing loss scale, divergence or a flat loss, in that order.
std::optional<LossFault> find_loss_fault(std::span<const LossCurve> curves, Patience patience);

// As a warning, beside a verdict on something else.
Note as_warning(const LossFault& fault);

// A spell of NaN that the job got over, or left behind with a trial or an earlier start.
std::optional<Note> warn_of_passing_nan(std::span<const LossCurve> curves);

}  // namespace jobmedic
