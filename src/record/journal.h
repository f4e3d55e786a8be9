#pragma once

#include <string>

#include "record/folder.h"
#include "record/hindsight.h"
#include "record/thinning.h"
#include "record/timeline.h"

namespace jobmedic {

// A timeline and its file, kept equal. Events are appended; once enough have gathered, the timeline is
// thinned and the file replaced. While the disk refuses writes the timeline goes on in memory.
// Every event is masked as it is added, and so is all that is made of the timeline.
class Journal final : public RecordWriter {
 public:
  // The mask must outlive it.
  Journal(RecordFolder& record, SecretMask& mask, Timeline timeline);

  // In any folder, with a mask of its own.
  Journal(Path path, Timeline timeline);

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

  void write_again() override { rewrite(); }

 private:
  [[nodiscard]] const Path& place() const { return folder() != nullptr ? folder()->place() : path_; }
  void save(bool at_end);
  void note_failure();

  Path path_;
  SecretMask own_mask_;
  SecretMask* mask_ = &own_mask_;
  Hindsight hindsight_;
  Timeline timeline_;
  Fd file_;
  std::string unwritten_;
  Bytes added_since_thinning_ = 0;
  int failure_ = 0;
  Millis next_attempt_{};
};

}  // namespace jobmedic
