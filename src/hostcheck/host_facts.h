#pragma once

#include "record/host_facts.h"

namespace jobmedic {

// Those that the kernel gives at once. The folders get only their paths, as a dead mount never answers.
HostFacts read_host_facts();

}  // namespace jobmedic
