#pragma once

#include <elfutils/libdwfl.h>

#include <map>
#include <set>
#include <string>

#include "record/frames.h"
#include "stacks/memory.h"

namespace jobmedic {

// The frames at each address in one module: several, outermost first, where functions were inlined.
std::map<Address, Stack> name_addresses(Dwfl_Module* module, const std::set<Address>& addresses);

}  // namespace jobmedic
