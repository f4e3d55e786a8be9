#pragma once

#include "base/text.h"

namespace jobmedic {

// Runs ipykernel's command as Jupyter gives it, and tells the notebook if it dies. Returns its exit status.
int run_kernel(const Words& command, bool trace);

}  // namespace jobmedic
