#pragma once

// Who has a file open, locked or mapped. Only /proc is asked, since the file's own disk may be dead.

#include "record/events.h"

namespace jobmedic {

// Of all processes that we may look at, other than `waiter`. A lock outlives its taker in that one's
// children.
std::optional<Locker> find_locker(const std::string& path, int waiter);

struct OpenFile {
  int descriptor = 0;
  std::string path;
  Count offset = 0;
};

// Not a library's own, nor a device's.
std::vector<OpenFile> data_files_being_read(int pid);

// The sum of the offsets of the files that it is writing, but for its output and its logs.
Count bytes_being_saved(int pid);

// Whether the child's descriptor of that number has the very same offset as the parent's. Empty if the child
// has gone.
std::optional<bool> shares_offset(int parent, int child, const OpenFile& file);

// On a disk, and so not the shared memory of its loaders.
Words files_mapped_for_writing(int pid);

}  // namespace jobmedic
