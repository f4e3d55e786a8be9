#pragma once

// What the attempts of one run have written, and the copies that are kept of it.

#include <optional>
#include <string>
#include <vector>

#include "record/folder.h"
#include "record/timeline.h"
#include "remedy/inside/copies.h"

namespace jobmedic {

struct SavedFile {
  std::string path;  // absolute
  Bytes size = 0;
};

// What one attempt was found to have written, logs and caches aside.
struct Saved {
  bool searched = false;                  // false if the disk did not answer
  std::optional<std::string> checkpoint;  // one that its name, or a line of output, shows to be that
  std::vector<SavedFile> files;

  [[nodiscard]] Bytes size() const;
};

// Tells the preloaded library which files to copy before a later attempt changes them, and where to.
struct Guard {
  Path copies;
  Path job_folder;
  std::vector<inside::Nanos> starts;  // of each attempt, the coming one included
};

class SavedFiles {
 public:
  SavedFiles();

  // A file that changes from now on is the next attempt's.
  void begin_attempt();

  // Looks in the job's folder, in those that its command lines name, and at the files that it was seen to
  // have open. It takes a few seconds at most. What it misses is left to the guard.
  Saved find(const Timeline& timeline, const Path& record);

  // Returns a file of the last attempt's that could not be copied, if there is one.
  [[nodiscard]] std::optional<std::string> keep_copies(const Saved& saved) const;

  [[nodiscard]] Count copies_kept() const;
  [[nodiscard]] const Guard& guard() const { return guard_; }

 private:
  Guard guard_;
};

}  // namespace jobmedic
