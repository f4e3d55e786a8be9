#pragma once

// Finds the log files that a job writes. Another job's may lie among them, so each needs a sign that it is
// this one's.

#include <set>

#include "base/fd.h"
#include "probe/files/folder_walk.h"
#include "probe/files/neighbours.h"
#include "probe/threads/holdings.h"

namespace jobmedic {

struct LogWriter {
  Subject subject;
  Words command;
};

struct FoundLog {
  std::string path;
  ProcessId writer = 0;
  Bytes old_size = 0;  // what an earlier run may have written
};

class LogFinder {
 public:
  struct Orders {
    Millis began;  // since the epoch
    int front = 0;
    Words outputs;  // where the job's standard streams lead
    std::string temporary_folder;
    NameTest is_wanted = nullptr;
  };

  explicit LogFinder(Orders orders) : orders_(std::move(orders)) {}

  // Those that it has not returned before. `pids` are all that the job has had. It may block.
  std::vector<FoundLog> search(const std::vector<LogWriter>& writers, const std::set<int>& pids);

 private:
  using SeenFiles = std::map<std::string, SeenFile>;
  using FolderMarks = std::set<std::pair<std::string, bool>>;  // whether an event file there is the job's

  void add_roots(const LogWriter& writer);
  void add_root(const std::string& folder);
  [[nodiscard]] bool lies_in_a_root(const std::string& path) const;
  [[nodiscard]] Bytes growth_of(const std::string& path, const SeenFile& file) const;
  Words grown_by_the_job(const SeenFiles& seen, const Neighbours& before, const FolderMarks& marks);
  bool was_written_on_this_host(const std::string& path);
  void take(const std::string& path, ProcessId writer, const SeenFiles& seen, std::vector<FoundLog>& found);

  Orders orders_;
  Words roots_;
  std::map<std::string, Bytes> old_sizes_;
  SeenFiles seen_;
  std::set<std::string> taken_;
  std::optional<Neighbours> neighbours_;  // as they were before `seen_`
  Fd notices_;
  std::map<std::string, int> watches_;
  std::set<int> noticed_;
};

}  // namespace jobmedic
