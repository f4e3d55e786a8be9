#pragma once

#include <string>

#include "record/folder.h"
#include "record/thinning.h"
#include "record/timeline.h"

namespace jobmedic {

// A timeline and its file, kept equal. Events are appended; once enough have gathered, the timeline is
// thinned and the file replaced. While the disk refuses writes the timeline goes on in memory.
class Journal {
 public:
  Journal(Path folder, Timeline timeline);

  [[nodiscard]] const Timeline& timeline() const { return timeline_; }

  // The errno of the write that failed, while the file is behind.
  [[nodiscard]] int failure() const { return failure_; }

  void add(Event event);
  void flush();

  // Writes the whole timeline anew. On failure errno says why.
  bool rewrite();

  // Sets space aside so that a job which fills the disk still gets its verdict saved.
  void reserve_space() const;

  // Gives that space back, and uses it if the file is behind.
  void close();

 private:
  void note_failure();

  Path folder_;
  Timeline timeline_;
  Fd file_;
  std::string unwritten_;
  Bytes added_since_thinning_ = 0;
  int failure_ = 0;
  Millis next_attempt_{};
};

}  // namespace jobmedic
