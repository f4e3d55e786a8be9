#pragma once

// The variables that tell which sample a process is at.

#include "record/objects.h"
#include "stacks/objects/object_reader.h"

namespace jobmedic {

// Of the job's own innermost frames; in a job that has none, of the innermost. `addresses` are of `stack`.
Locals read_telling_locals(ObjectReader& reader, std::span<const Frame> stack,
                           std::span<const Address> addresses);

// Any other string may be data. src/remedy/inside/_jobmedic/inspection.py decides alike.
bool looks_like_path(std::string_view name, std::string_view text);

}  // namespace jobmedic
