#pragma once

// A shell dies of SIGTERM at once, while the program under it may need minutes to save. This sees to it that
// the signal reaches that program once, and says for how long jobmedic must stay.

#include <set>

#include "probe/process/proc_files.h"

namespace jobmedic {

// For the keeper's main thread. It reads /proc and nothing else.
class Grace {
 public:
  Grace(int job, Platform platform) : job_(job), platform_(platform) {}

  // The signal has reached our process group, so also the job's part of it.
  void note_sent_to_all(int signal, Millis now);

  // Delivers a signal that was sent to jobmedic alone.
  void pass_on(int signal, Millis now);

  // Delivers one that was sent to our group, if the job has left that group.
  void pass_on_to_own_group(int signal) const;

  void note_end(int wait_status, Millis now);
  [[nodiscard]] bool has_ended() const { return ended_at_.has_value(); }

  // Whether the job's first process has ended, and nothing that a signal has reached is still running.
  [[nodiscard]] bool is_over(Millis now) const;

 private:
  struct Member {
    int pid = 0;
    int group = 0;
    int session = 0;
    ProcStat stat;
  };

  [[nodiscard]] static std::vector<Member> list_job();
  void note(int signal, Millis now);
  void tell(const Member& member, int signal, const std::vector<Member>& job);
  [[nodiscard]] bool is_awaited(const Member& member) const;
  [[nodiscard]] bool our_exit_ends_the_job() const;

  int job_;
  Platform platform_;
  int signal_ = 0;  // the latest that may have ended the job
  Millis signalled_at_{};
  bool sent_to_all_ = false;
  bool job_is_shell_ = false;
  bool told_again_ = false;
  std::set<std::pair<int, Count>> told_;  // with their start times
  std::optional<Millis> ended_at_;
  int ended_by_ = 0;
};

// For how long a signal may still be on its way from a sender that goes from process to process.
inline constexpr Millis kSlowestRound = 250ms;

}  // namespace jobmedic
