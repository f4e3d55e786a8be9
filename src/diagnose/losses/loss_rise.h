#pragma once

#include "diagnose/losses/loss_fault.h"

namespace jobmedic {

// A training loss that has jumped and stayed up. `losses` has totals before their terms.
std::optional<LossFault> find_rise(std::span<const LossSeries* const> losses, Patience patience);

}  // namespace jobmedic
