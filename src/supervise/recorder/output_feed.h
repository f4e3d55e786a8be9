#pragma once

#include <optional>
#include <vector>

#include "logs/line_splitter.h"
#include "logs/log_scanner.h"
#include "record/output_log.h"
#include "supervise/job/run_setup.h"

namespace jobmedic {

// Carries the job's output from the channels, through the mask, to the log files and the scanner.
class OutputFeed {
 public:
  OutputFeed(RunSetup& setup, Progress so_far);

  void read(Millis now, Events& events);

  // As read, once the job has ended: takes unfinished lines as they stand, and restores a deleted record.
  void read_to_end(Millis now, Events& events);

  // We wrote this to standard error. If that is a file which we read back, it must not pass for the job's.
  void disregard(std::string own_text);

  [[nodiscard]] bool cursor_at_line_start() const;

  // The end of the line that the job has left unfinished, masked.
  [[nodiscard]] std::string open_line() const;

  // What the job's stack shows it to be doing.
  void expect(std::optional<Phase> phase);

 private:
  void take(const Line& line, Millis now, Events& events);
  void remove_own_text(std::string& bytes);
  void report(Millis now, bool at_end, Events& events);
  LogScanner& scanner();

  RunSetup* setup_;
  OutputLog log_;
  std::vector<LineSplitter> splitters_;  // one for each channel
  Progress so_far_;
  std::optional<SignatureMatcher> matcher_;  // loaded at the first line, which a silent job never pays for
  std::optional<LogScanner> scanner_;
  Words own_texts_;
  bool told_of_loss_ = false;
};

}  // namespace jobmedic
