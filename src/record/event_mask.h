#pragma once

// Masks every string of every kind of event, by the lists of fields that also write them.

#include "record/secrets.h"
#include "record/timeline.h"

namespace jobmedic {

// Each returns whether anything changed.
bool mask_event(Event& event, SecretMask& mask);
bool mask_timeline(Timeline& timeline, SecretMask& mask);

}  // namespace jobmedic
