#pragma once

// By rules/knowledge/objects.toml.

#include "record/events.h"

namespace jobmedic {

bool holds_native_memory(std::string_view type);

// Whether this is how a reader of such a file fails when its offset is moved.
bool reads_by_offset(std::string_view path, const Traceback& error);

}  // namespace jobmedic
