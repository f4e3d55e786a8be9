#pragma once

#include "base/clock.h"
#include "record/folder.h"
#include "record/timeline.h"
#include "record/verdict.h"

namespace jobmedic {

// A run, followed to wherever its record moves, and under --heal from attempt to attempt.
class FollowedRun {
 public:
  enum class State : std::uint8_t { going, at_fault, over };

  // Throws Error if there is no record.
  explicit FollowedRun(const Path& record);

  // Cheap while nothing changes. Throws Error if the record is gone for good.
  State look();

  // Reads what has been recorded since the last change.
  void refresh() { read(record_); }

  [[nodiscard]] bool has_fault() const { return cause_ != cause::kNone; }
  [[nodiscard]] const Path& home() const { return home_; }
  [[nodiscard]] const Path& record() const { return record_; }
  [[nodiscard]] const Timeline& timeline() const { return timeline_; }

 private:
  [[nodiscard]] std::optional<Path> locate() const;
  [[nodiscard]] std::optional<Path> find_next_attempt() const;
  bool read(const Path& record);
  [[nodiscard]] State state_now(bool recorded, bool held) const;

  Path home_;  // where it was asked for
  Path record_;
  Timeline timeline_;
  std::string cause_;
  std::string signs_;  // of a change, as they were at the last reading
  Stopwatch since_read_;
  Stopwatch since_found_;
  Stopwatch since_change_;  // of the cause, or of whether the run is over
};

}  // namespace jobmedic
