#pragma once

#include "record/stack_listing.h"
#include "record/timeline.h"

namespace jobmedic {

// The stacks of the timeline's crashes and of its survey, those that say most first.
StackListing list_stacks(const Timeline& timeline);

}  // namespace jobmedic
