#pragma once

// Processes that are no part of a job but work in its folders, and so could have written a file there.

#include <map>
#include <set>
#include <string>

#include "base/text.h"
#include "base/units.h"

namespace jobmedic {

struct Neighbours {
  std::map<int, std::optional<Bytes>> written;  // by each in its life, if that can be read
  std::set<std::string> open_files;             // for writing
};

// `front` is the process above the job. One that reads our `outputs`, as tee does, only has files open.
Neighbours find_neighbours(const Words& folders, int front, const Words& outputs);

// The most that any one of them may have written between two readings.
Bytes most_written_between(const Neighbours& before, const Neighbours& after);

}  // namespace jobmedic
