#pragma once

#include <optional>
#include <string>

#include "logs/event_file.h"
#include "logs/line_splitter.h"
#include "logs/log_scanner.h"
#include "logs/row_reader.h"

namespace jobmedic {

// Reads steps and losses from a file that a live job writes. Errors are left to the job's output.
class ProgressFile {
 public:
  // `matcher` needs no rules. It and the mask must outlive this. `began` is the run's start, since the epoch.
  ProgressFile(const std::string& path, LogForm form, SignatureMatcher& matcher, SecretMask& mask,
               Millis began);

  void read(std::string_view bytes, Millis now, Events& found);

  // What an earlier run wrote, or what there is no time for. It counts only for its heading and its lines.
  void pass_over(std::string_view bytes);

  // The next bytes are the file's first again. Rows that were read before it was rewritten are not read
  // twice.
  void start_over();

  // Adds the curves and the totals that have changed.
  void report(Millis now, bool at_end, Events& found);

  [[nodiscard]] const std::string& shown() const { return shown_; }

  // It has shown itself to be something else.
  [[nodiscard]] bool is_hopeless() const;

 private:
  void take(const Line& line, Millis now, Events& found);
  bool is_repeated(const std::string& row);
  void scan(const SourceLine& line, Millis time, Events& found);
  void collect(Millis time, bool at_end, Events& found);

  std::string path_;
  std::string shown_;  // in quotes
  LogForm form_;
  SecretMask* mask_;
  Millis began_;
  LogScanner scanner_;
  LineSplitter splitter_;
  RowReader rows_;
  EventFile events_;

  Count line_ = 1;
  Count read_before_ = 0;  // lines
  std::string first_row_;
  bool awaits_first_row_ = true;
  bool starts_within_line_ = false;
  std::optional<Millis> scanned_at_;  // of the last line, until it is reported
  Bytes bytes_read_ = 0;
  bool has_progress_ = false;
};

}  // namespace jobmedic
