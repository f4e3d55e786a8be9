#pragma once

#include "record/objects.h"
#include "stacks/objects/object_reader.h"
#include "stacks/python/python_reader.h"

namespace jobmedic {

// The tasks that can be reached from a thread's frames, nearest first: those that wait, and
// those that died of an exception that nobody has taken.
std::vector<Task> read_tasks(ObjectReader& reader, PythonReader& python, std::span<const Address> frames);

}  // namespace jobmedic
