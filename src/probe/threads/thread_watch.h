#pragma once

#include <optional>

#include "probe/process/proc_files.h"
#include "probe/threads/waits.h"

namespace jobmedic {

// What a series of looks has shown of one thread.
class ThreadWatch {
 public:
  ThreadWatch(ThreadKey key, Millis now);

  // Reads its counters. Returns false if the thread is gone.
  bool measure(Millis now);

  // Whether it has run since the look before. If not, its stack and its wait are as they were.
  [[nodiscard]] bool has_run() const { return ran_at_ == looked_at_; }

  // `waiter` needs only what concerns the process.
  void read_wait(Waiter waiter, bool peers_changed);

  void note_calls(CallSample calls);

  [[nodiscard]] ThreadView view() const;
  [[nodiscard]] bool stopped_itself() const { return stopped_itself_; }

 private:
  void read_io(Millis interval, bool& worked);
  void note_stack(Stack stack);
  void note_timeout(const BlockedCall& call);

  ThreadKey key_;
  ProcStat stat_;
  std::optional<Scheduling> scheduling_;
  std::optional<Bytes> read_;
  std::optional<Bytes> written_;
  ThreadView view_;
  Stack never_left_;  // the outer frames that every look has found while it was busy

  Millis first_look_;
  Millis looked_before_;
  Millis looked_at_;
  Millis ran_at_;
  Millis worked_at_;
  Millis rested_at_;
  Millis fed_at_;
  Millis wrote_at_;
  Millis moved_at_ = first_look_;
  Millis earliest_timeout_{};  // if it wakes before then, someone woke it
  std::optional<Millis> latest_timeout_;
  int looks_at_gil_ = 0;
  bool stopped_itself_ = false;
};

}  // namespace jobmedic
