#pragma once

#include <future>
#include <list>

#include "logs/progress_file.h"
#include "logs/progress_merge.h"
#include "probe/files/file_tail.h"
#include "probe/files/log_finder.h"
#include "supervise/job/run_setup.h"
#include "supervise/recorder/pace.h"

namespace jobmedic {

// Adds the steps and losses in the job's own log files to those of its output. The disk is read on another
// thread, since it may never answer.
class FileFeed {
 public:
  explicit FileFeed(RunSetup& setup);

  // `events` hold the output's latest.
  void update(const Timeline& timeline, Millis now, Events& events);

  // The same, once the job has ended.
  void read_to_end(const Timeline& timeline, Millis now, Events& events);

 private:
  // It goes to the thread and comes back.
  struct Round {
    LogFinder finder;
    std::vector<FileTail> tails{};
    std::vector<FoundLog> found{};
    std::vector<FileTail::Piece> pieces{};  // one for each tail
    Cost search_cost{};
  };

  struct Followed {
    FoundLog log;
    ProgressFile reader;
    Millis grew_at{};
  };

  void begin_round(const Timeline& timeline, bool searches);
  bool end_round(Millis patience, Millis now, std::vector<FileNews>& news);
  void follow(const FoundLog& log, Millis now);
  static void digest(Followed& file, const FileTail::Piece& piece, Millis now, Events& found);

  RunSetup* setup_;
  SignatureMatcher no_rules_{{}};
  std::optional<Round> round_;
  std::future<Round> under_way_;
  std::list<Followed> files_;
  ProgressMerge merge_;
  CpuBudget search_budget_{2000, 30ms};
  CpuBudget reading_budget_{20, 300ms};
  Millis search_at_{};
  Millis read_at_{};
  bool is_behind_ = false;
};

}  // namespace jobmedic
