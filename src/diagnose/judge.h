#pragma once

#include "record/timeline.h"
#include "record/verdict.h"

namespace jobmedic {

// The verdict on a run, finished or not. It reads no clock and no file: the same timeline gives the same
// verdict.
Verdict judge(const Timeline& timeline);

}  // namespace jobmedic
